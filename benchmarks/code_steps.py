"""Measures what licences, file selection, redaction, headers and decontamination add to the `code` recipe."""

import sys
from typing import Any

import yaml

from benchmarks import corpora
from benchmarks.measure import Cost, measure_run, scratch
from benchmarks.report import Report, main, require
from dpk_assets.recipe.loading import built_in_recipes

FULL_MEGABYTES = 500
CORE = (
    "code2parquet proglang_select code_quality code_rules ededup fdedup filter tokenization profiler megatron"
)


def recipe(*, only_core: bool) -> dict[str, Any]:
    whole = yaml.safe_load(built_in_recipes()["code"].read_text("utf-8"))
    steps = [dict(step) if isinstance(step, dict) else {step: {}} for step in whole["steps"]]
    if only_core:
        steps = [step for step in steps if next(iter(step)) in CORE.split()]
        for options in (options for step in steps for options in step.values()):
            options.pop("prefer", None)
    return whole | {"steps": steps}


def run(megabytes: int, *flags: str, only_core: bool) -> tuple[Cost, int]:
    with scratch() as folder:
        (folder / "code.yaml").write_text(yaml.safe_dump(recipe(only_core=only_core)))
        cost, steps = measure_run(folder / "code.yaml", corpora.code_zips(megabytes), folder / "out", *flags)
        require(steps["tokenization"]["rows_out"], "no file became tokens")
        return cost, steps["tokenization"]["rows_out"]


def compare(report: Report, megabytes: int) -> None:
    run(1, only_core=False)  # Fills the caches of models, rules and compiled kernels.
    core, kept = run(megabytes, only_core=True)
    report.add(f"without them, {megabytes} MB", core, kept)
    # What these steps remove spares the later ones work, which would hide their cost.
    keep_all = "license_select.own_code=true", "file_select.keep=[vendored, lock, minified, generated]"
    for label, settings in (("with them", ()), ("with them, selecting all", keep_all)):
        whole, kept = run(megabytes, *(f"--set={setting}" for setting in settings), only_core=False)
        report.add(f"{label}, {megabytes} MB", whole, kept)
        report.at_most("CPU against the recipe without them", whole.cpu_seconds / core.cpu_seconds, 2)
        report.at_most("memory against the recipe without them", whole.peak_bytes / core.peak_bytes, 1.15)


if __name__ == "__main__":
    sys.exit(main("code_steps", __doc__, {"code": compare}, FULL_MEGABYTES))
