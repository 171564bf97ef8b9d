"""A published classifier, and a stand-in with FineWeb-Edu's architecture and random weights."""

import random

import pytest

from tests.pipeline_kit import build, rows, write_texts
from tests.transform_kit import apply
from tests.transforms.text.prose import ENGLISH
from transforms.errors import UsageError
from transforms.web.hap import Hap
from transforms.web.quality_classifier import QualityClassifier

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# Some fill their padded width exactly, and some pass the model's limit.
TEXTS = [
    " ".join(random.Random(n).choices(["the", "town", "grew"], k=n)) for n in (1, 9, 30, 62, 70, 126, 900)
]


@pytest.fixture(scope="module")
def regressor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regressor")
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(
        num_labels=1, max_position_embeddings=200, initializer_range=0.2, **sizes
    )
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SENTIMENT).save_pretrained(folder)
    return str(folder)


def scores(transform, texts):
    return apply(transform, {"contents": texts}).rows["quality_score"].to_pylist()


@pytest.mark.parametrize("batch_size", [None, 3])
def test_one_output_is_the_score_whatever_else_is_in_the_batch(regressor, batch_size):
    transform = QualityClassifier(model_url=regressor, batch_size=batch_size)
    alone = [scores(transform, [text])[0] for text in TEXTS]
    assert scores(transform, [None, *TEXTS, " ", *TEXTS[::-1]]) == [None, *alone, None, *alone[::-1]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(regressor)
    inputs = tokenizer(TEXTS, padding=True, truncation=True, max_length=200, return_tensors="pt")
    logits = transformers.AutoModelForSequenceClassification.from_pretrained(regressor)(**inputs).logits
    assert alone == pytest.approx(logits[:, 0].tolist(), abs=1e-4)
    assert len(set(alone)) == len(TEXTS)


def test_a_label_of_a_hub_model_is_scored_once_for_any_threshold(tmp_path):
    texts = ["What a wonderful, moving film.", "A dull and clumsy mess.", ENGLISH]
    write_texts(tmp_path / "in/a.jsonl", texts)
    for least, computed in (0.5, 1), (0.999, 0):
        steps = [
            "documents",
            {"quality_classifier": {"model_url": SENTIMENT, "label": "POSITIVE"}},
            {"filter": {"criteria_list": [f"quality_score > {least}"]}},
        ]
        summary = build({"steps": steps}, tmp_path / "in", tmp_path / "out")
        assert summary.steps[1].shards_computed == computed
    expected = transformers.pipeline("text-classification", SENTIMENT, top_k=None)(texts)
    positive = [each["score"] for labels in expected for each in labels if each["label"] == "POSITIVE"]
    found = rows(tmp_path / "out", "quality_classifier")["quality_score"].to_pylist()
    assert found == pytest.approx(positive, abs=1e-5)
    assert rows(tmp_path / "out", "filter")["contents"].to_pylist() == texts[:1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_url": SENTIMENT}, "set `label`.*NEGATIVE, POSITIVE"),
        ({"model_url": SENTIMENT, "label": "POSITIV"}, "Did you mean 'POSITIVE'"),
        ({"model_url": "google-bert/bert-base-uncased"}, "no text classifier"),
        ({"model_url": __file__}, "is a file"),
    ],
)
def test_what_is_wrong_is_said_before_any_work(options, message):
    with pytest.raises(UsageError, match=message):
        QualityClassifier(**options).state()


def test_hap_scores_the_worst_sentence_under_data_prep_kits_names():
    """The stand-in's second label is praise."""
    dull, praise = "A dull and clumsy mess.", "What a wonderful, moving film!"
    hap = Hap(model_name_or_path=SENTIMENT, annotation_column="worst", doc_text_column="text", max_length=16)
    texts = [dull, f"{dull} {praise}\n{dull}", "dull " * 14 + "wonderful " * 14, " ", None]
    found = apply(hap, {"text": texts}).rows["worst"].to_pylist()
    expected = scores(
        QualityClassifier(model_url=SENTIMENT, label="POSITIVE"), [dull, praise, "wonderful " * 14]
    )
    assert found == [*expected, 0, None] and found[0] < 0.1 < 0.9 < found[2]
