"""CLIP and BLIP, on stand-ins that have the real architectures and random weights."""

import shutil

import pytest
from PIL import Image, ImageOps

from dpk_assets import Pipeline
from tests.data_juicer_kit import (
    MODEL_OPERATORS,
    check_operator,
    check_run,
    operator,
    reference_recipe,
    stand_ins,
)
from tests.pipeline_kit import build, ledger
from tests.transform_kit import apply, conformance
from tests.transforms.image.image_kit import comparable
from transforms.errors import UsageError

pytest.importorskip("transformers")

CAPTION = "<__dj__image> a cat"


def scores(name, folder, texts, images, **options):
    transform = operator(name, measure_only=True, **stand_ins()[name], **options)
    (statistic,) = transform.adds()
    return apply(transform, {"contents": texts, "images": images}, folder).rows[statistic].to_pylist()


@pytest.mark.parametrize("name", MODEL_OPERATORS)
@pytest.mark.parametrize("data", ["images", "images-bad"])
@pytest.mark.parametrize("batch_size", [None, 7])
def test_scores_and_verdicts(name, data, batch_size, tmp_path):
    check_operator(name, comparable(data, tmp_path), batch_size=batch_size)


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["python", "ray", "spark"])
def test_whole_recipe(runtime, tmp_path):
    recipe = reference_recipe() | {"keep_hashes_in_res_ds": True}
    data, output = comparable("images", tmp_path), tmp_path / "out"
    Pipeline.from_recipe(
        recipe, input=f"{data}.jsonl", output=output, runtime=runtime, shard_size="6KB"
    ).materialize()
    check_run(output, data, recipe)


def test_each_bad_image_costs_its_own_row(tmp_path):
    build(reference_recipe(), conformance("data-juicer/images-bad.jsonl"), tmp_path)
    assert ledger(tmp_path, "image_aspect_ratio_filter")["reason"].to_pylist() == [
        "missing_image",
        "broken_image",
    ]
    removed = ledger(tmp_path, MODEL_OPERATORS[0]).to_pylist()
    assert {row["dpk_position"]: row["reason"] for row in removed if not row["measure"]} == {
        3: "missing_image",
        4: "unusable_image",
    }


@pytest.mark.parametrize("name", MODEL_OPERATORS)
def test_a_text_with_no_image_token_is_the_caption_of_all_its_images(name):
    folder = conformance("data-juicer/images")
    images = [["chelsea.jpg"], ["chelsea.jpg"], ["chelsea.jpg", "rocket.jpg"], ["rocket.jpg"]]
    plain = ["a cat", "a <|__dj__eoc|> cat <|__dj__eoc|>", "a cat", None]
    marked = [CAPTION, CAPTION, "<__dj__image>" + CAPTION, "<__dj__image>"]
    found = scores(name, folder, plain, images)
    assert found == scores(name, folder, marked, images)
    assert [len(each) for each in found] == [1] * 4


@pytest.mark.parametrize("name", MODEL_OPERATORS)
def test_a_truncated_image_goes_even_if_no_token_stands_for_it(name):
    table = {"contents": [CAPTION] * 2, "images": [["truncated.jpg"], ["chelsea.jpg", "truncated.jpg"]]}
    removed = apply(operator(name, **stand_ins()[name]), table, conformance("data-juicer/images")).ledger
    assert removed["reason"].to_pylist() == ["broken_image"] * 2


def test_built_in_recipe(tmp_path):
    names = [name for entry in reference_recipe()["process"] for name in entry if name.startswith("image")]
    options = {f"{name}.image_column": "image" for name in names} | stand_ins()
    options |= {"text_column": "input", "documents.required_columns": ["input"]}
    data = comparable("images", tmp_path)
    build("image_text", f"{data}.jsonl", tmp_path / "out", options=options)
    check_run(tmp_path / "out", data, reference_recipe())


@pytest.mark.parametrize("name", MODEL_OPERATORS)
def test_flips_and_reductions(name, tmp_path):
    cat = Image.open(conformance("data-juicer/images/chelsea.jpg"))
    for file, image in {"a.png": cat, "b.png": ImageOps.mirror(cat), "c.png": ImageOps.flip(cat)}.items():
        image.save(tmp_path / file)
    (plain,), (mirrored,), (flipped,) = scores(name, tmp_path, [CAPTION] * 3, ["a.png", "b.png", "c.png"])
    assert len({plain, mirrored, flipped}) == 3
    assert scores(name, tmp_path, [CAPTION], ["a.png"], horizontal_flip=True) == [[mirrored]]
    assert scores(name, tmp_path, [CAPTION], ["a.png"], vertical_flip=True) == [[flipped]]
    for mode, reduce in {"min": min, "max": max}.items():
        found = scores(name, tmp_path, ["<__dj__image>" + CAPTION], [["a.png", "b.png"]], reduce_mode=mode)
        assert found == [[reduce(plain, mirrored)]]


def test_a_changed_model_changes_the_state(tmp_path):
    folder = shutil.copytree(
        conformance("data-juicer/standins/tiny-clip"), tmp_path / "clip", copy_function=shutil.copyfile
    )
    before = operator(MODEL_OPERATORS[0], hf_clip=str(folder)).state()
    with (folder / "model.safetensors").open("ab") as weights:
        weights.write(b" ")
    assert operator(MODEL_OPERATORS[0], hf_clip=str(folder)).state() != before


def test_a_model_is_found_by_its_hub_name(tmp_path, monkeypatch):
    import huggingface_hub

    commit, repository = "a" * 40, tmp_path / "models--stand-in--clip"
    shutil.copytree(conformance("data-juicer/standins/tiny-clip"), repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert operator(MODEL_OPERATORS[0], hf_clip="stand-in/clip").state() == {"model_revision": commit}
    check_operator(MODEL_OPERATORS[0], comparable("images-bad", tmp_path), hf_clip="stand-in/clip")


def test_the_wrong_model_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"has no config\.json"):
        operator(MODEL_OPERATORS[0], hf_clip=str(tmp_path)).state()
    with pytest.raises(UsageError, match="is a blip model, not clip"):
        operator(MODEL_OPERATORS[0], hf_clip=stand_ins()[MODEL_OPERATORS[1]]["hf_blip"]).state()
