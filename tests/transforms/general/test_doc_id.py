import pyarrow as pa
import pytest
from pydantic import ValidationError

from tests.data_prep_kit import assert_same_rows, recorded
from tests.transform_kit import LocalContext, apply
from transforms.general.doc_id import DocId


@pytest.mark.parametrize("name", ["upstream", "edge"])
def test_data_prep_kits_cases(name):
    options, pairs, _ = recorded("doc_id", name, "doc_id_")
    for table, expected in pairs:
        assert_same_rows(apply(DocId(**options), table).rows, expected, ignore=["int_id_column"])


def test_the_integer_depends_only_on_the_input_and_position():
    context, step = LocalContext(), DocId(int_column="id", start_id=5)
    context.numbers = {"a": 3, "b": 0}
    batch = pa.table({"dpk_source": ["a", "a", "b"], "dpk_position": [0, 7, 7]})
    expected = [5 + 3 * 2**32, 12 + 3 * 2**32, 12]
    assert list(step.annotate(batch, context)["id"]) == expected
    assert list(step.annotate(batch.slice(2), context)["id"]) == expected[2:]


def test_a_null_text_has_no_hash_and_a_second_pass_works():
    table = {"contents": pa.array([None], pa.string()), "hash": ["second"], "hash.original": ["first"]}
    (row,) = apply(DocId(hash_column="hash"), table).rows.to_pylist()
    assert (row["hash"], row["hash.original"]) == (None, "second")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hash_column": "a", "int_column": "a"},
        {"int_column": "dpk_position"},
        {"hash_column": "contents"},
    ],
)
def test_missing_or_clashing_columns_are_refused(options):
    with pytest.raises(ValidationError):
        DocId(**options)
