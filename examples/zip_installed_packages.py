"""Zips the source of a few installed packages, as repositories to try the code recipe on.

pip carries its own copies of some of the others, so there are real duplicates to find.
"""

import sys
import zipfile
from importlib.metadata import distribution
from pathlib import Path

PACKAGES = ["pip", "rich", "pygments", "urllib3", "pydantic", "jinja2"]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in PACKAGES:
        files = [
            file for file in distribution(name).files or [] if file.parts[0] != ".." and file.suffix != ".pyc"
        ]
        with zipfile.ZipFile(
            folder / f"{name}.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            for file in sorted(files):
                archive.write(file.locate(), file.as_posix())
    print(f"Wrote {len(PACKAGES)} zips to {folder}", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
