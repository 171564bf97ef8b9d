import fasttext
import pytest

from tests.pipeline_kit import build, rows, write_texts
from tests.transform_kit import apply
from tests.transforms.text.fasttext_kit import LID_176
from tests.transforms.text.prose import ENGLISH, UNSPACED
from transforms.errors import UsageError
from transforms.web.fasttext_classifier import FasttextClassifier

MIXED = "Der Hafen\nwas dug by\r\nhand im Sommer"


def test_the_score_is_the_labels_probability_and_line_breaks_glue_no_words():
    transform = FasttextClassifier(model_url=LID_176, label="__label__en")
    scores = apply(transform, {"contents": [MIXED, None, " \n", UNSPACED["th"]]}).rows["quality_score"]
    expected = dict(zip(*fasttext.load_model(LID_176).predict(" ".join(MIXED.split()), k=-1), strict=True))
    assert scores.to_pylist() == [expected["__label__en"], None, None, pytest.approx(0, abs=1e-3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "set `model_url`"),
        ({"model_url": __file__}, "not a fastText model"),
        ({"model_url": LID_176}, "set `label`.*: en, "),
        ({"model_url": LID_176, "label": "hq"}, "no label 'hq'"),
    ],
)
def test_what_is_wrong_is_said_before_any_work(options, message):
    with pytest.raises(UsageError, match=message):
        FasttextClassifier(**options).state()


def test_a_score_of_the_input_is_not_overwritten():
    with pytest.raises(UsageError, match="exists already"):
        apply(FasttextClassifier(), {"contents": ["a"], "quality_score": [1]})


def test_moving_the_threshold_does_not_run_the_model_again(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", [ENGLISH, MIXED])
    for least, kept, computed in (0.9, 1, 1), (0.001, 2, 0):
        steps = [
            "documents",
            {"fasttext_classifier": {"model_url": LID_176, "label": "en"}},
            {"filter": {"criteria_list": [f"quality_score >= {least}"]}},
        ]
        summary = build({"steps": steps}, tmp_path / "in", tmp_path / "out")
        assert (len(rows(tmp_path / "out", "filter")), summary.steps[1].shards_computed) == (kept, computed)
