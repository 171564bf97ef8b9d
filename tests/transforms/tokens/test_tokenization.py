import pyarrow as pa
import pytest
import tokenizers

from tests.data_prep_kit import assert_same_rows, recorded
from tests.transform_kit import apply
from tests.transforms.tokens.export_kit import model
from transforms.errors import UsageError
from transforms.tokens.tokenization import Tokenization

DEFAULT = Tokenization()


def test_data_prep_kits_upstream_case():
    options, pairs, case = recorded("tokenization", "upstream", "tkn_")
    step, tokens = Tokenization(**options), 0
    for table, expected in pairs:
        result = apply(step, table)
        assert_same_rows(result.rows, expected)
        tokens += result.stats["num_tokens"]
    assert tokens == case["stats"]["num_tokens"]


def test_data_prep_kits_edge_case_but_for_the_special_token():
    options, [(table, expected)], _ = recorded("tokenization", "edge", "tkn_")
    result = apply(Tokenization(**options), table)
    others = pa.compute.field("document_id") != "c"
    assert_same_rows(result.rows.filter(others), expected.filter(others))
    assert 50256 in expected.filter(~others)["tokens"][0].as_py()
    assert 50256 not in result.rows.filter(~others)["tokens"][0].as_py()
    assert result.ledger["reason"].to_pylist() == ["empty"]


def test_tokens_decode_to_the_text_and_describe_their_tokenizer():
    texts = ["def f():\r\n\treturn '<|endoftext|>'\n", "数据 😀"]
    rows = apply(DEFAULT, {"contents": texts}).rows
    library = tokenizers.Tokenizer.from_file(str(DEFAULT.encoder.path))
    library = library.compile() if hasattr(library, "compile") else library  # From tokenizers 1.0.
    assert [library.decode(ids) for ids in rows["tokens"].to_pylist()] == texts
    assert rows.schema.names == ["tokens", "document_length", "token_count", "dpk_source", "dpk_position"]
    assert rows.schema.field("tokens").metadata == {
        b"tokenizer": b"HuggingFaceTB/SmolLM2-135M",
        b"vocab_size": b"49152",
        b"eod_id": b"0",
    }


@pytest.mark.parametrize(("path", "label"), [("mine", "mine"), ("mine/tokenizer.json", "tokenizer.json")])
def test_nothing_tells_where_a_local_tokenizer_lies(tmp_path, path, label):
    model(tmp_path / "mine")
    step = Tokenization(tokenizer=str(tmp_path / path))
    metadata = apply(step, {"contents": ["a"]}).rows.schema.field("tokens").metadata
    assert metadata[b"tokenizer"] == label.encode() and tmp_path.name not in str([metadata, step.state()])


def test_documents_without_tokens_are_in_the_ledger():
    step = Tokenization(tokenizer="google-bert/bert-base-uncased", add_special_tokens=False)
    result = apply(step, {"contents": [None, "", " \n", "yes"]})
    assert result.ledger["reason"].to_pylist() == ["empty", "empty", "no_tokens"]
    assert result.stats == {"num_tokens": 1, "num_chars": 3}


def test_a_list_of_texts_is_joined():
    step = Tokenization(doc_content_column="parts", none_substitute="?")
    result = apply(step, {"parts": [["a", None, "b"], None, []]})
    assert result.rows["tokens"] == apply(DEFAULT, {"contents": ["a\n\n?\n\nb"]}).rows["tokens"]
    assert len(result.ledger) == 2


def test_a_named_id_column_must_exist():
    with pytest.raises(UsageError, match=r"no column 'id'\. The columns are: [^.]*\.$"):
        apply(Tokenization(doc_id_column="id"), {"contents": ["a"]})
