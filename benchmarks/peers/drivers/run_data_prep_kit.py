"""Runs Data Prep Kit's stages, all from one process so that it starts only once. Argument: a JSON plan."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

from data_processing.runtime.pure_python import PythonTransformLauncher
from data_processing.utils import ParamsUtils

CONFIGURATIONS = {
    "code2parquet": "CodeToParquetPythonConfiguration",
    "ededup": "EdedupPythonTransformRuntimeConfiguration",
    "doc_id": "DocIDPythonTransformRuntimeConfiguration",
    "proglang_select": "ProgLangSelectPythonConfiguration",
    "code_quality": "CodeQualityPythonTransformConfiguration",
    "filter": "FilterPythonTransformConfiguration",
    "tokenization": "TokenizationPythonConfiguration",
    "profiler": "ProfilerPythonTransformRuntimeConfiguration",
}


def run_stage(name: str, folders: dict[str, str], options: dict[str, Any]) -> int:
    if name == "fdedup":
        return importlib.import_module("dpk_fdedup.transform_python").Fdedup(**folders, **options).transform()
    configuration = getattr(importlib.import_module(f"dpk_{name}.runtime"), CONFIGURATIONS[name])
    sys.argv = ParamsUtils.dict_to_req({"data_local_config": repr(folders), **options})
    return PythonTransformLauncher(configuration()).launch()


if __name__ == "__main__":
    for stage in json.loads(Path(sys.argv[1]).read_text()):
        if run_stage(**stage):
            sys.exit(f"{stage['name']} failed")
