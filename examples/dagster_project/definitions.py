"""Two pipelines in a Dagster project of your own, with an asset of your own downstream.

dagster dev -f definitions.py
"""

import os
from pathlib import Path

import dagster as dg
import polars as pl

from dpk_assets import Pipeline

DATA = Path(os.environ.get("PROJECT_DATA", "data"))

code = Pipeline.from_recipe("code", input=DATA / "repos", output=DATA / "code")
notes = Pipeline.from_recipe("ededup", name="notes", input=DATA / "notes", output=DATA / "unique_notes")


@dg.asset(deps=[dg.AssetKey([code.name, "filter"])])
def files_by_language() -> dict[str, int]:
    languages = pl.scan_parquet(f"{code.output}/filter").group_by("programming_language").len()
    return dict(languages.collect().iter_rows())


defs = dg.Definitions.merge(
    code.definitions(), notes.definitions(), dg.Definitions(assets=[files_by_language])
)
