"""Each peer's own virtual environment, under `benchmarks/work/envs/`."""

import shutil
import sys
import sysconfig
from pathlib import Path

from benchmarks.measure import WORK
from benchmarks.packages import call

DRIVERS = Path(__file__).with_name("drivers")

REQUIREMENTS = {
    "data-prep-kit": [
        "data-prep-toolkit==1.1.8",
        "data-prep-toolkit-transforms[code-quality,ededup,fdedup,filter,profiler,tokenization]==1.1.8",
        "pyarrow<22",
    ],
    "datatrove": ["datatrove==0.10.1", "orjson", "pyarrow", "regex", "tokenizers", "xxhash<4"],
    "fineweb": [
        "datatrove==0.10.1",
        "fasteners",
        "fasttext-numpy2-wheel",
        "faust-cchardet",
        "lxml_html_clean",
        "orjson",
        "pyahocorasick",
        "python-magic",
        "regex",
        "spacy",
        "tldextract",
        "tokenizers",
        "trafilatura==1.11.0",
        "warcio",
        "xxhash<4",
    ],
    # All that it would otherwise install while it runs. It imports Ray, but never starts it.
    "data-juicer": [
        "py-data-juicer==1.6.1",
        "aiohttp",
        "av",
        "ftfy==6.3.1",
        "opencc",
        "ray",
        "scipy",
        "selectolax",
        "sentencepiece",
        "torch==2.13.0",
    ],
}


def programs(peer: str) -> Path:
    """The `bin` folder of the peer's environment, which is installed on first use."""
    root = WORK / "envs" / peer
    offline = Path(sysconfig.get_path("purelib", "venv", {"base": root})) / "sitecustomize.py"
    if not offline.exists():  # Written last, so it also marks a finished install.
        print(f"installing {peer}", file=sys.stderr)
        call(sys.executable, "-m", "venv", root)
        call(root / "bin/python", "-m", "pip", "install", *REQUIREMENTS[peer])
        shutil.copy(DRIVERS / "offline.py", offline)
    return root / "bin"
