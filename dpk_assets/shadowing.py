"""Two of our packages have everyday names, which a user's own module can hide."""

from importlib.util import find_spec
from pathlib import Path


def refuse_shadowed_packages() -> None:
    ours = Path(__file__).resolve().parent.parent
    for package in ("transforms", "resources"):
        spec = find_spec(package)
        if spec and spec.origin and Path(spec.origin).resolve() != ours / package / "__init__.py":
            raise ImportError(
                f"{spec.origin} hides the package '{package}', which is part of dpk-assets. "
                "Rename it, or move it into a package of your own."
            )
