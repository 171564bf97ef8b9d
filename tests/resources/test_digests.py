import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from resources.digests import RowsDigest

SCHEMA = pa.schema(
    [
        ("text", pa.string()),
        ("flag", pa.bool_()),
        ("nested", pa.list_(pa.struct([("number", pa.int64()), ("word", pa.string())]))),
    ]
)
TEXT = st.none() | st.text("ab", max_size=2)
ITEM = st.none() | st.fixed_dictionaries({"number": st.none() | st.integers(0, 1), "word": TEXT})
ROW = st.fixed_dictionaries(
    {"text": TEXT, "flag": st.none() | st.booleans(), "nested": st.none() | st.lists(ITEM, max_size=2)}
)


def digest(rows, cut=0):
    table, found = pa.Table.from_pylist(rows, SCHEMA), RowsDigest(SCHEMA)
    found.update(table.slice(0, cut))
    found.update(table.slice(cut))
    return found.hexdigest()


@given(st.lists(ROW, min_size=1, max_size=5), st.data())
def test_a_digest_follows_the_values_and_not_the_batches(rows, data):
    index = data.draw(st.integers(0, len(rows) - 1))
    assert digest(rows, index) == digest(rows)

    column = data.draw(st.sampled_from(SCHEMA.names))
    edited = [*rows[:index], rows[index] | {column: data.draw(ROW)[column]}, *rows[index + 1 :]]
    assert (digest(edited) == digest(rows)) == (edited == rows)


def test_where_texts_end_matters():
    assert digest([{"text": "ab"}, {"text": ""}]) != digest([{"text": "a"}, {"text": "b"}])
