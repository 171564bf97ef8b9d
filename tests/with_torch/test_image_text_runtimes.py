"""The built-in `image_text` recipe on each runtime, with stand-in models."""

import pytest

from dpk_assets import PythonRuntime, RayRuntime, SparkRuntime
from tests.data_juicer_kit import reference_recipe, stand_ins
from tests.pipeline_kit import dataset
from tests.resources.runtimes.runtime_kit import build_on
from tests.transform_kit import conformance

pytest.importorskip("transformers")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def options():
    names = [name for entry in reference_recipe()["process"] for name in entry if name.startswith("image")]
    columns = {"text_column": "input", "documents.required_columns": ["input"]}
    return {f"{name}.image_column": "image" for name in names} | stand_ins() | columns


@pytest.fixture(scope="module")
def expected(options, tmp_path_factory):
    output = tmp_path_factory.mktemp("expected")
    data = conformance("data-juicer/images.jsonl")
    # In a worker, which has one thread: with more, torch rounds differently on some processors.
    build_on(PythonRuntime(workers=1), "image_text", data, output, options=options)
    return dataset(output)


@pytest.mark.parametrize("runtime", [PythonRuntime, RayRuntime, SparkRuntime])
def test_it_gives_the_same_assets_and_ledgers(runtime, options, expected, tmp_path):
    data = conformance("data-juicer/images.jsonl")
    build_on(runtime(workers=1), "image_text", data, tmp_path, options=options, shard_size="6KB")
    assert dataset(tmp_path) == expected
    assert expected["image_deduplicator"] and expected["_removed/image_text_similarity_filter"]
