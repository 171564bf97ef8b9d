import math

import fasttext
import pytest

from tests.pipeline_kit import build, rows, write_texts
from tests.transform_kit import apply
from tests.transforms.text.fasttext_kit import LID_176
from transforms.errors import UsageError
from transforms.web.gneissweb_classification import GneisswebClassification

MIXED = "Der Hafen\nwas dug by hand im Sommer"


def run(folder, **options):
    write_texts(folder / "in/a.jsonl", [MIXED, None, " \n"])
    return build(
        {"steps": ["documents", {"gneissweb_classification": options}]}, folder / "in", folder / "out"
    )


@pytest.mark.parametrize("spell", [list, str, lambda values: [str(values)]])
def test_each_model_adds_its_likeliest_label_however_the_lists_are_spelt(tmp_path, spell):
    summary = run(
        tmp_path,
        model_url=spell([LID_176, LID_176]),
        output_label_column_name=spell(["label_a", "label_b"]),
        output_score_column_name=spell(["score_a", "score_b"]),
    )
    (label,), (score,) = fasttext.load_model(LID_176).predict(MIXED.replace("\n", " "))
    label, found = (
        label.removeprefix("__label__"),
        rows(tmp_path / "out", "gneissweb_classification").to_pydict(),
    )
    assert found["label_a"] == found["label_b"] == [label, None, None]
    assert found["score_a"] == found["score_b"] == [math.floor(score * 1000) / 1000, None, None]
    assert summary.steps[1].stats[f"label_b={label}"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "'model_url' is required"),
        ({"model_url": __file__}, "not a fastText model"),
        ({"model_url": "['a'"}, "is no list"),
        ({"model_url": [LID_176] * 2}, "names 2, but `output_label_column_name` names 1"),
        ({"model_url": LID_176, "output_label_column_name": "score"}, "a column of its own"),
        ({"model_url": LID_176, "n_processes": 4}, "no option 'n_processes'"),
    ],
)
def test_what_is_wrong_is_said_before_any_work(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        run(tmp_path, **options)


def test_a_column_of_the_input_is_not_overwritten():
    with pytest.raises(UsageError, match="'lang' exists already"):
        apply(GneisswebClassification(model_url=LID_176), {"contents": ["a"], "lang": ["en"]})
