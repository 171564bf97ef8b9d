"""The filters on stop words, tokens, suffixes and fields."""

import json

import pyarrow as pa
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.data_juicer_kit import measured, operator
from tests.transform_kit import apply
from transforms.errors import UsageError

TABLE = {
    "id": range(5),
    "meta": [
        {"stars": 0, "path": "a/b.py", "tags": ["x"], "score": " 1.5"},
        {"stars": 7, "path": "Makefile", "tags": ["x", "y"], "score": "high"},
        {"stars": 20, "path": "a/happy", "tags": [], "score": "3"},
        {"stars": None, "path": "c.py.gz", "tags": None, "score": "nan"},
        None,
    ],
    "lang": pa.array(["en", "de", "en", "fr", None]).dictionary_encode(),
    "share": pa.array([0.1, 0.2, 0.3, 0.4, 0.5], pa.float32()),
}
NUMERIC, LISTED = "specified_numeric_field_filter", "specified_field_filter"
GENERAL = "general_field_filter"


@pytest.mark.parametrize(
    ("name", "options", "kept"),
    [
        (NUMERIC, {"field_key": "meta.stars", "min_value": 0, "max_value": 7}, [0, 1]),
        (
            NUMERIC,
            {"field_key": "meta.stars", "min_value": 1, "max_value": 9, "reversed_range": True},
            [0, 2],
        ),
        (NUMERIC, {"field_key": "meta.score", "max_value": 2}, [0]),
        (NUMERIC, {"field_key": "__dj__stats__.share", "max_value": 0.2}, [0, 1]),
        (LISTED, {"field_key": "lang", "target_value": ["en", None]}, [0, 2, 4]),
        (LISTED, {"field_key": "meta.stars", "target_value": [7], "reversed_range": True}, [0, 2, 3, 4]),
        (LISTED, {"field_key": "meta.tags", "target_value": ["x"]}, [0, 2]),
        ("suffix_filter", {"field_key": "meta.path", "suffixes": ["py", "Makefile"]}, [0, 1, 3]),
        ("suffix_filter", {"field_key": "meta.path", "suffixes": ".py", "reversed_range": True}, [1, 2, 4]),
        ("suffix_filter", {}, [0, 1, 2, 3, 4]),
        (GENERAL, {"filter_condition": "-1 < meta.stars <= 7 and lang != 'de'"}, [0]),
        (GENERAL, {"filter_condition": "'y' in meta.tags or lang not in ['en', 'de']"}, [1, 3, 4]),
        (GENERAL, {"filter_condition": " not meta.stars and 'py' in meta.path"}, [0, 3]),
    ],
)
def test_what_stays(name, options, kept):
    applied = apply(operator(name, **options), TABLE)
    assert applied.rows["id"].to_pylist() == kept
    assert applied.ledger["reason"].null_count == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (NUMERIC, {"field_key": "meta.star"}, "Did you mean 'stars'"),
        (NUMERIC, {"field_key": "meta.tags"}, "not numbers"),
        (LISTED, {"field_key": "lang", "target_value": [False]}, "never False. Put it in quotes"),
        ("suffix_filter", {"field_key": "id"}, "not paths"),
        (GENERAL, {"filter_condition": "lang > 3"}, "'str' and 'int'"),
        (GENERAL, {"filter_condition": "len(lang) > 3"}, "cannot work out `len"),
        (GENERAL, {"filter_condition": "language == 'en'"}, "Did you mean 'lang'"),
        (GENERAL, {"filter_condition": "lang = 'en'"}, "syntax"),
    ],
)
def test_a_field_that_would_keep_nothing_is_refused(name, options, message):
    with pytest.raises(UsageError, match=message):
        apply(operator(name, **options), TABLE)


def test_stop_words(tmp_path):
    (tmp_path / "stopwords.json").write_text(json.dumps({"en": ["the", "of", "10", "'ll"], "zh": ["我们"]}))
    texts, options = ["The top 10 of (the) year", "ll", None], {"stopwords_dir": str(tmp_path)}
    assert measured("stopwords_filter", texts, "stopwords_ratio", **options) == [3 / 5, 0, 0]
    assert measured("stopwords_filter", ["我们在家"], "stopwords_ratio", lang="zh", **options) == [2 / 4]


def test_tokens(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert measured("token_num_filter", ["a b, c", ""], "num_token", hf_tokenizer=str(tmp_path)) == [4, 0]
