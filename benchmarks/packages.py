"""The pinned public packages that the corpora are made of, fetched with pip and apt."""

import subprocess
import sys
from pathlib import Path

from benchmarks.measure import WORK, BenchmarkError, scratch

DOWNLOADS = WORK / "downloads"

# A corpus takes these in order until it is full. Several releases of one package give real
# near-duplicates, and small packages come first so that a small corpus has some too.
SOURCE_RELEASES = """
requests 2.25.1 2.31.0 2.32.3
click 8.0.4 8.1.7
jinja2 3.0.3 3.1.4
werkzeug 2.3.8 3.0.3
rich 12.6.0 13.7.1
tornado 6.2 6.4.1
pytest 7.4.4 8.3.2
docutils 0.19 0.21.2
pygments 2.15.1 2.18.0
pybind11 2.10.4 2.13.6
sqlalchemy 2.0.10 2.0.32
networkx 3.1 3.3
sphinx 6.2.1 8.0.2
twisted 22.10.0 24.7.0
django 3.2.25 4.2.16 5.1.1
cython 0.29.37 3.0.11
numpy 1.24.4 2.1.1
sympy 1.11.1 1.13.2
pandas 1.5.3 2.2.2
scikit-learn 1.2.2 1.5.1
matplotlib 3.9.2
pyarrow 12.0.1 17.0.0
scipy 1.10.1 1.14.1
ansible-core 2.15.12 2.17.4
transformers 4.30.2 4.44.2
astropy 6.1.3
statsmodels 0.14.2
cmake 3.26.4 3.30.3
mypy 1.11.2
apache-airflow 2.10.1
jax 0.4.31
homeassistant 2023.7.3 2024.3.3
kubernetes 30.1.0
ziglang 0.13.0
ansible 9.10.0
"""

PROSE_RELEASES = {
    "debian-handbook": "11.20220922",
    "dict-foldoc": "20230119-1",
    "dict-gcide": "0.48.5+nmu2",
    "dict-wn": "1:3.0-37",
    "doc-rfc-experimental": "20230121-1",
    "doc-rfc-fyi-bcp": "20230121-1",
    "doc-rfc-informational": "20230121-1",
    "doc-rfc-misc": "20230121-1",
    "doc-rfc-old-std": "20230121-1",
    "doc-rfc-others": "20230121-1",
    "doc-rfc-std": "20230121-1",
    "doc-rfc-std-proposed": "20230121-1",
}


def source_releases() -> list[tuple[str, str]]:
    lines = [line.split() for line in SOURCE_RELEASES.strip().splitlines()]
    return [(name, version) for name, *versions in lines for version in versions]


def call(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a set-up command, and is quiet unless it fails."""
    try:
        return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout
    except FileNotFoundError as error:
        raise BenchmarkError(f"this benchmark needs {command[0]}") from error
    except subprocess.CalledProcessError as error:
        raise BenchmarkError(f"{' '.join(map(str, command))} failed:\n{error.stderr[-3000:]}") from error


def download_wheel(name: str, version: str, folder: Path) -> Path:
    """The same wheel on every machine. Unlike an sdist, pip fetches it without running its code."""
    platforms = ("manylinux2014_x86_64", "manylinux2010_x86_64", "manylinux1_x86_64", "manylinux_2_17_x86_64")
    options = ["--no-deps", "--only-binary=:all:", "--python-version=3.11"]
    options += [f"--platform={platform}" for platform in platforms]
    call(sys.executable, "-m", "pip", "download", *options, "--dest", folder, f"{name}=={version}")
    return next(folder.glob("*.whl"))


def download_debs() -> list[Path]:
    """The prose packages of Debian 12. The system's own package lists stay as they are."""
    missing = [
        f"{name}={pin}" for name, pin in PROSE_RELEASES.items() if not any(DOWNLOADS.glob(f"{name}_*"))
    ]
    if missing:
        mirrors = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise BenchmarkError("the prose corpus needs Debian, with `apt-get update` run once")
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with scratch() as state:
            (state / "lists/partial").mkdir(parents=True)
            # The RFCs may be copied but not changed, so Debian keeps them in non-free.
            (state / "sources.list").write_text(f"deb {mirrors[0]} bookworm main non-free\n")
            apt = ["apt-get", f"-oDir::Etc::SourceList={state}/sources.list", "-oDir::Etc::SourceParts=-"]
            apt += [f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}"]
            call(*apt, "update")
            call(*apt, "download", *missing, cwd=state)
            for deb in state.glob("*.deb"):
                deb.rename(DOWNLOADS / deb.name)
    return [next(DOWNLOADS.glob(f"{name}_*")) for name in PROSE_RELEASES]
