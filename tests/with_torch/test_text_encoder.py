"""The default model, and semantic dedup on its vectors."""

import json
import shutil
from pydoc_data.topics import topics

import numpy as np
import pytest

from tests.pipeline_kit import build, ledger, rows, write_texts
from tests.transform_kit import apply
from transforms.errors import UsageError
from transforms.shared import transformer_models
from transforms.text.text_encoder import TextEncoder

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

MODEL = TextEncoder().model_name
RECIPE = {"steps": ["documents", "text_encoder", "semantic_dedup"]}
SHORT = [
    "The harbour was dug by hand in one summer.",
    "Yes.",
    "Bake the loaf for forty minutes, then let it cool.",
]


def manual(topic, words):
    return " ".join(topics[topic].split()[:words])


def vectors(transform, texts):
    return apply(transform, {"contents": texts}).rows["embeddings"].to_pylist()


def plain(texts, **options):
    inputs = transformers.AutoTokenizer.from_pretrained(MODEL)(
        texts, padding=True, return_tensors="pt", **options
    )
    with torch.no_grad():
        tokens = transformers.AutoModel.from_pretrained(MODEL)(**inputs).last_hidden_state
    return tokens, torch.nn.functional.normalize(
        (tokens * inputs["attention_mask"][..., None]).sum(1)
    ).numpy()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The default model, with its settings as newer sentence-transformers save them, and other pooling."""
    path = tmp_path_factory.mktemp("model")
    transformers.AutoModel.from_pretrained(MODEL).save_pretrained(path)
    transformers.AutoTokenizer.from_pretrained(MODEL).save_pretrained(path)
    (path / "pool").mkdir()
    (path / "pool/config.json").write_text('{"pooling_mode": "cls"}')
    (path / "sentence_bert_config.json").write_text("{}")
    modules = [{"type": "x.Transformer", "path": ""}, {"type": "x.Pooling", "path": "pool"}]
    (path / "modules.json").write_text(json.dumps(modules))
    return path


@pytest.mark.parametrize("size", [None, 3])
def test_a_vector_is_the_models_whatever_else_is_in_the_batch(size):
    transform = TextEncoder(embedding_batch_size=size)
    alone = [vectors(transform, [text])[0] for text in SHORT]
    assert vectors(transform, [None, *SHORT, " ", *SHORT[::-1]]) == [None, *alone, None, *alone[::-1]]
    assert np.array(alone) == pytest.approx(plain(SHORT)[1], abs=2e-4)
    assert vectors(transform, [""]) == [None]


def test_a_folder_is_pooled_as_it_says(folder):
    found = vectors(TextEncoder(model_name=str(folder)), SHORT)
    assert np.array(found) == pytest.approx(plain(SHORT)[0][:, 0].numpy(), rel=1e-3, abs=1e-4)


def test_windows_hold_every_token_once(monkeypatch):
    monkeypatch.setattr(transformer_models, "CHARACTERS_AT_ONCE", 500)
    model, text = transformer_models.TransformerModel(MODEL, None, "AutoModel"), manual("specialnames", 900)
    windows = model.read(text, 64).windows
    first, *expected, last = model.tokenizer(text)["input_ids"]
    assert [token for window in windows for token in window[1:-1]] == expected
    assert {(w[0], w[-1]) for w in windows} == {(first, last)} and {*map(len, windows)} <= {61, 62, 63, 64}


def test_truncating_gives_the_vector_of_the_start_and_says_so():
    texts = [manual("class", 60), SHORT[0]]
    found = apply(TextEncoder(truncate=True, model_max_seq_length=32), {"contents": texts}).rows.to_pydict()
    assert np.array(found["embeddings"]) == pytest.approx(
        plain(texts, truncation=True, max_length=32)[1], abs=2e-4
    )
    assert found["embeddings_windows"] == [[], None]


def test_rewordings_go_but_not_texts_that_only_begin_alike_or_that_the_model_cannot_read(tmp_path):
    start = manual("execmodel", 240)
    texts = [
        "The museum is closed on Mondays, and children under twelve get in free of charge.",
        "On Mondays the museum is closed, and children under twelve get in free of charge.",
        f"{start} {manual('exceptions', 150)}",
        f"{start} {manual('truth', 150)}",
        f"{start} {manual('exceptions', 150)}".replace(" is ", " was ", 5),
        "วันนี้ฝนตกหนักมาก",
        "แมวชอบกินปลาทอด",
        "امروز هوا بسیار سرد است و برف می‌بارد",
        "امروز هوا بسیار گرم است و باد می‌وزد",
    ]
    write_texts(tmp_path / "in/a.jsonl", texts)
    summary = build(RECIPE, tmp_path / "in", tmp_path / "out")
    removed = ledger(tmp_path / "out", "semantic_dedup").to_pydict()
    assert (removed["dpk_position"], removed["kept_position"]) == ([1, 4], [0, 2])
    assert summary.steps[2].stats["not_compared"] == 4
    assert vectors(TextEncoder(truncate=True), texts[2:3]) == vectors(TextEncoder(truncate=True), texts[3:4])

    lower = {"semantic_dedup.cosine_similarity_threshold": 0.1}
    assert build(RECIPE, tmp_path / "in", tmp_path / "out", options=lower).steps[1].shards_computed == 0
    assert len(rows(tmp_path / "out", "semantic_dedup")) < len(texts) - 2


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("modules.json", None, "no sentence-transformers model"),
        ("modules.json", '[{"type": "a.Transformer"}, {"type": "a.Pooling"}, {"type": "a.Dense"}]', "Dense"),
        (
            "pool/config.json",
            '{"pooling_mode_max_tokens": true, "pooling_mode_cls_token": false}',
            "by max_tokens\\.",
        ),
    ],
)
def test_a_model_that_would_be_run_wrongly_is_refused(folder, tmp_path, file, content, message):
    shutil.copytree(folder, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    (tmp_path / "model" / file).write_text(content) if content else (tmp_path / "model" / file).unlink()
    with pytest.raises(UsageError, match=message):
        TextEncoder(model_name=str(tmp_path / "model")).state()
