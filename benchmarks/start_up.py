"""Measures a run over one small zip, which is mostly start-up, against the first release in git."""

import shutil
import sys
from pathlib import Path

from benchmarks import corpora
from benchmarks.measure import DPK, Cost, measure, scratch
from benchmarks.packages import call
from benchmarks.report import Report, main, require

ROOT = Path(__file__).resolve().parent.parent
FIRST_RELEASE = "c0634e3"
ITS_OWN_LIBRARIES = ["loky==3.7.0"]
"""It shares the others with this version, so that only our code differs."""
TURNS = 5


def first_release() -> Path:
    def build(folder: Path) -> None:
        archive = folder.with_suffix(".tar")
        call(
            "git",
            "-C",
            ROOT,
            "archive",
            "-o",
            archive,
            FIRST_RELEASE,
            "dpk_assets",
            "resources",
            "transforms",
        )
        shutil.unpack_archive(archive, folder)
        call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, *ITS_OWN_LIBRARIES)

    return corpora.cached(f"release-{FIRST_RELEASE}", build)


def fresh_run(code: Path, recipe: str | Path, input: Path) -> Cost:
    with scratch() as folder:
        command = [DPK, "run", recipe, "-i", input, "-o", folder / "out"]
        cost, _ = measure(command, {"PYTHONPATH": str(code), "DPK_HISTORY": str(folder / "history")})
        require(any(bin.stat().st_size for bin in folder.glob("out/export/megatron/*.bin")), "no tokens")
        return cost


def compare(report: Report, _: int) -> None:
    """Each figure is the middle one of some turns, after one that fills the caches."""
    old = first_release()
    its_recipe = old / "dpk_assets" / "recipes" / "code.yaml"
    cases = {
        f"{FIRST_RELEASE}, its code recipe": (old, "code"),
        "this version, the same steps": (ROOT, its_recipe),
        "this version, its code recipe": (ROOT, "code"),
    }
    with scratch() as input:
        (input / "small.zip").hardlink_to(next(corpora.repositories()))
        turns = [[fresh_run(*case, input) for case in cases.values()] for _ in range(1 + TURNS)][1:]
    middles = [sorted(costs, key=lambda c: c.wall_seconds)[TURNS // 2] for costs in zip(*turns, strict=True)]
    for label, cost in zip(cases, middles, strict=True):
        report.add(label, cost, cpu_ratio=cost.cpu_seconds / middles[0].cpu_seconds)
    for label, cost in zip(("the same steps", "each its code recipe"), middles[1:], strict=True):
        report.at_most(
            f"wall time against the release, {label}", cost.wall_seconds / middles[0].wall_seconds, 0.6
        )


if __name__ == "__main__":
    sys.exit(main("start_up", __doc__, {"one small zip": compare}, 2))
