import datetime
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.transforms.ingest.documents_kit import jsonl, parquet, read
from transforms.errors import MalformedInput, UsageError
from transforms.ingest.documents import Documents


def documents(*values):
    return jsonl(*({"contents": "text", "value": value} for value in values))


@pytest.mark.parametrize("parts", [1, 3])
def test_late_fields_are_kept_in_one_schema(parts):
    first = jsonl(
        *[{"contents": "a", "late": None}] * 50_000, {"contents": "b", "late": "x", "last": {"n": 1}}
    )
    found = read(
        {"a.jsonl": first, "b.jsonl": jsonl({"second": [1.5], "contents": "c", "last": {"m": "y"}})}, parts
    )
    assert found.table.schema.names == ["contents", "late", "last", "second", "dpk_position"]
    assert found.records()[-3:] == [
        {"contents": "a", "late": None, "last": None, "second": None},
        {"contents": "b", "late": "x", "last": {"n": 1, "m": None}, "second": None},
        {"contents": "c", "late": None, "last": {"n": None, "m": "y"}, "second": [1.5]},
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["2024-01-02", "2024-01-02 03:04:05", "007", None],
        [1, 1, None, -(2**63), 2**63 - 1],
        [0, 2**64 - 1],
        [0.1, 1e300, 2.0],
        [True, None],
        [{}, None],
        [{"inner": {}}],
        [[], [[]], [None]],
        [[{"a": 1}], []],
        [None],
    ],
    ids=str,
)
def test_json_values_come_out_as_they_went_in(values):
    found = [record["value"] for record in read({"a.jsonl": documents(*values)}, parts=2).records()]
    assert json.dumps(found) == json.dumps(values)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**65), 2**65)
    | st.floats(allow_nan=False)
    | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@given(st.lists(JSON, min_size=1, max_size=3))
def test_any_json_is_kept_or_refused_alike_however_it_is_split(values):
    def outcome(parts):
        try:
            return [record["value"] for record in read({"a.jsonl": documents(*values)}, parts).records()]
        except UsageError as error:
            return str(error)

    whole = outcome(1)
    assert whole == outcome(5)
    assert (
        "string_columns" in whole if isinstance(whole, str) else without_nulls(whole) == without_nulls(values)
    )


@pytest.mark.parametrize("parts", [1, 4])
def test_a_conflict_names_file_record_and_field(parts):
    files = {
        "a.jsonl": documents(None, {"tags": ["x"]}),
        "b.jsonl": b"\n" + documents(None, {"tags": []}, {"tags": [7]}),
    }
    expected = r"'value.tags\[\]' holds text in a.jsonl, line 2, but an integer in b.jsonl, line 4"
    with pytest.raises(UsageError, match=expected):
        read(files, parts)
    kept = read(files, parts, string_columns=["value"])["value"]
    assert kept == [None, '{"tags":["x"]}', None, '{"tags":[]}', '{"tags":[7]}']


@pytest.mark.parametrize("values", [[1, True], [0.5, 2**53 + 1], [-1, 2**63], [2**64], [[], {}]], ids=str)
def test_values_that_no_one_type_holds_are_refused(values):
    with pytest.raises(UsageError, match=f"a.jsonl, line {len(values)}"):
        read({"a.jsonl": documents(*values)})


def test_objects_with_endless_keys_are_refused_with_the_way_out():
    files = {"a.jsonl": documents(*({f"key{number}": 1} for number in range(3000)))}
    with pytest.raises(MalformedInput, match=r"'value'.*string_columns"):
        read(files)
    assert read(files, string_columns=["value"])["value"][-1] == '{"key2999":1}'


def test_formats_mix():
    day = datetime.date(2024, 1, 2)
    stored = {"contents": ["a"], "id": [1], "n": pa.array([1], pa.int8()), "meta": [{"x": 1}], "day": [day]}
    files = {
        "a.parquet": parquet(stored),
        "b.jsonl": jsonl({"contents": "b", "id": 1, "n": 2.5, "meta": {"y": "z", "x": 2}}),
        "c.csv": b"contents,id\nc,007\n",
        "d.parquet": parquet({"contents": ["d"], "meta": [{"w": True, "x": 3}], "n": [None]}),
    }
    found = read(files)
    assert (found["id"], found["n"]) == (["1", "1", "007", None], [1, 2.5, None, None])
    assert [meta and meta["x"] for meta in found["meta"]] == [1, 2, None, 3]
    assert found["day"] == [day, None, None, None]
    with pytest.raises(
        UsageError, match=r"'day' holds date32\[day\] in a.parquet, but text in e.json, record 1"
    ):
        read(files | {"e.json": b'[{"contents": "e", "day": "today"}]'})


def test_parquet_loses_its_writers_habits_and_our_identity():
    schema = pa.schema(
        [
            pa.field("contents", pa.large_string(), nullable=False),
            ("view", pa.string_view()),
            ("kind", pa.dictionary(pa.int8(), pa.string())),
            ("tags", pa.large_list(pa.large_string())),
            pa.field("tokens", pa.list_(pa.int32()), metadata={"tokenizer": "gpt2"}),
            ("dpk_source", pa.string()),
            ("dpk_position", pa.int64()),
        ],
        metadata={"pandas": "{}", "huggingface": "{}"},
    )
    row = {"contents": "a", "view": "b", "kind": "c", "tags": ["d"], "tokens": [1]}
    table = pa.Table.from_pylist([row | {"dpk_source": "old", "dpk_position": 9}], schema)
    found = read({"a.parquet": parquet(table)})
    assert (found.records(), found["dpk_position"]) == ([row], [0])
    assert found.table.schema.types[:4] == [pa.string()] * 3 + [pa.list_(pa.string())]
    assert not found.table.schema.metadata
    assert found.table.field("tokens").metadata == {b"tokenizer": b"gpt2"}


@pytest.mark.parametrize("name", ["text", "content", "TEXT", "Contents"])
def test_another_usual_name_stands_in_for_the_text_column(name):
    files = {
        "a.jsonl": jsonl({"id": 1, name: "a"}, {"id": 2}),
        "b.parquet": parquet({"text": [b"b"]}),
        "c.csv": b"contents\nc\n",
        "d.txt": b"d",
    }
    found = read(files, parts=2)
    assert found.table.schema.names == ["id", "contents", "dpk_position"]
    assert found["contents"] == ["a", None, "b", "c", "d"]
    assert f"'{name}' was read as 'contents'" in found.notes
    assert not read({"a.parquet": parquet(found.table)}).table.field("contents").metadata


def test_a_stand_in_is_taken_only_where_there_is_no_doubt():
    both = jsonl({"contents": "a", "text": "b"})
    assert read({"a.jsonl": both}).records() == [{"contents": "a", "text": "b"}]
    assert read({"a.jsonl": jsonl({"text": "a", "content": [1]})}).records() == [
        {"contents": "a", "content": [1]}
    ]
    assert read({"a.jsonl": jsonl({"text": "a"})}, require_text=False).records() == [{"text": "a"}]
    with pytest.raises(UsageError, match=r"a.jsonl has both 'text' and 'content'. Set `text_column`"):
        read({"a.jsonl": jsonl({"text": "a", "content": "b"})})
    with pytest.raises(UsageError, match=r"a.jsonl has both 'contents' and 'text'"):
        read({"a.jsonl": both, "b.jsonl": jsonl({"text": "c"})})
    with pytest.raises(UsageError, match="no column 'body'"):
        read({"a.jsonl": jsonl({"text": "a"})}, text_column="body")


def test_a_missing_text_column_lists_the_columns_that_exist():
    files = {"about.md": b"About", "data.jsonl": jsonl({"id": 1, "body": "a"})}
    with pytest.raises(UsageError, match=r"data.jsonl has no column 'contents'. Its columns are: id, body"):
        read(files)
    assert read(files, text_column="body")["body"] == ["About", "a"]
    assert read({"a.jsonl": jsonl({"id": 1})}, require_text=False).records() == [{"id": 1}]
    with pytest.raises(UsageError, match="'id' holds int64, not text"):
        read({"a.jsonl": jsonl({"id": 1})}, text_column="id")


def test_no_input_still_has_a_schema():
    assert Documents().merge_schemas({}).names == ["contents"]
    assert read({"a.jsonl": b"", "b.json": b"[]", "c.csv": b""}).records() == []


def test_null_text_stays_unless_it_is_required():
    files = {"a.jsonl": jsonl({"contents": "", "x": 1}, {"contents": "a"}, {"x": 1}, {"contents": None})}
    assert read(files)["contents"] == ["", "a", None, None]
    found = read(files, required_columns=["contents", "x"])
    assert found["dpk_position"] == [0]
    assert found.reasons() == [(1, "missing_value"), (2, "missing_value"), (3, "missing_value")]
    with pytest.raises(UsageError, match="no input has a column 'y'"):
        read(files, required_columns=["y"])
