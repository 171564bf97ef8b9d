"""CSV in each quoting, and JSON in each layout."""

import csv
import io
import json

import pandas as pd
import pytest

from tests.transforms.ingest.documents_kit import read
from transforms.errors import MalformedInput, UsageError

TEXTS = ['The sign said "closed".', "C:\\new", 'a, "b"\nc\\', "one\r\ntwo", "", '{"k": "\\"v\\""}']
RECORDS = [{"contents": "a", "n": 2**60 + 1, "tags": ["x"]}, {"contents": "b", "n": 2, "tags": []}]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_standard_quoting_keeps_every_character(name, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("id", "contents"), *enumerate(TEXTS)])
    found = read({name: text.getvalue().encode()})
    assert (found["contents"], found.notes) == (TEXTS, "")


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE])
@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_pythons_escape_character(name, delimiter, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, doublequote=False, escapechar="\\")
    writer.writerows([("id", "contents"), *enumerate(TEXTS)])
    found = read({name: text.getvalue().encode()})
    assert found["contents"] == TEXTS and "backslash" in found.notes


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_sparks_quoting(name, delimiter):
    def cell(text):
        needs_quotes = not text or set(text) & {'"', "\n", delimiter}
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"')) if needs_quotes else text

    data = "".join(f"{number}{delimiter}{cell(text)}\n" for number, text in enumerate(["contents", *TEXTS]))
    found = read({name: data.encode()})
    assert found["contents"] == TEXTS and "backslash" in found.notes


@pytest.mark.parametrize(
    "texts",
    [
        ['"Wait," he said.', "Go."],
        ['"Open', "Go."],
        ['{"k": "a\\"b"}', "C:\\"],
        ['"Wait.', 'A 5" disk', "Go."],
        ['"Hello."', 'He said "no".'],
    ],
)
def test_a_plain_tsv_file_keeps_its_quotes(texts):
    found = read({"a.tsv": "".join(f"1\t{text}\n" for text in ["contents", *texts]).encode()})
    assert found["contents"] == texts and "ordinary characters" in found.notes


@pytest.mark.parametrize("texts", [['"Wait.', "Late.", 'Come."'], ['"Hello."', "Go."]])
def test_quotes_that_may_mean_either_are_refused_with_the_option(texts):
    files = {"a.tsv": "".join(f"1\t{text}\n" for text in ["contents", *texts]).encode()}
    with pytest.raises(MalformedInput, match=r"line 2.*`quoting`"):
        read(files)
    assert read(files, quoting=False)["contents"] == texts
    assert '"' not in "".join(read(files, quoting=True)["contents"])


@pytest.mark.parametrize(
    "title",
    ["Report\n", "Report;\n;\n", "Report, March 2024\n", "# one\n# two\n", "Exported;today\nBy;script\n\n"],
)
def test_a_title_above_the_header_is_left_out(title):
    found = read({"a.csv": f"{title}id;contents\n1;a\n2\n".encode()})
    assert found.records() == [{"id": "1", "contents": "a"}] and "title" in found.notes
    assert f"line {title.count(chr(10)) + 3} has 1 cells" in found.skipped[0].detail


def test_the_header_is_found_without_a_text_column_or_can_be_named():
    assert read({"a.csv": b"Quiz\nq,a\n1,2\n"}, require_text=False).records() == [{"q": "1", "a": "2"}]
    files = {"a.csv": b"id,body\n1,contents\n2,b\n"}
    with pytest.raises(UsageError, match=r"Its columns are: id, body.*`header_line`"):
        read(files)
    assert read(files, header_line=2)["contents"] == ["b"]
    assert read(files, header_line=0, text_column="column_2")["column_2"] == ["body", "contents", "b"]


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_each_of_pandas_layouts(orient, indent):
    def written(index):
        return {"a.json": pd.DataFrame(RECORDS, index).to_json(orient=orient, indent=indent).encode()}

    found = read(written(None))
    assert [{name: row[name] for name in row if name != "index"} for row in found.records()] == RECORDS
    assert bool(found.notes) == (orient != "records")
    if orient != "records":
        assert read(written(["p", "q"]))["index" if orient == "table" else "__index_level_0__"] == ["p", "q"]


@pytest.mark.parametrize(
    "text",
    [
        '["a", "b"]',
        '{"bad\\key": 1}\n{"contents": "a"}\n{"contents": "b"}',
        '{"0": "a", "1": "b"}',
        '{"contents": ["a", "b"], "n": [1, 2]}',
        '{"version": 1, "labels": ["x"], "posts": [{"text": "a"}, {"text": "b"}], "next": null}',
        '{"data": [\n{"contents": "a"},\n{"contents": "b"}\n]}',
        '{"data": [{"contents": "a"},\n{"contents": "b"}\n]}',
        '[{"contents": "a"}]\n[{"contents": "b"}]',
        '{"contents": "cut\n{"contents": "a"}\n{"contents": "b"}',
        f'{{"contents": "a", "long": "{"x" * 70_000}"}}\n{{"contents": "b"}}',
    ],
    ids=lambda text: text[:50],
)
def test_other_layouts(text):
    assert read({"a.json": text.encode()}, parts=2)["contents"] == ["a", "b"]


def test_a_line_that_is_not_utf8_costs_one_row_of_json_lines_called_json():
    found = read({"a.json": b'{"contents": "caf\xe9"}\n{"contents": "a"}'})
    assert (found["contents"], found.reasons()) == (["a"], [(0, "bad_encoding")])


def test_rows_without_names_get_numbered_columns():
    found = read({"a.json": b'[["a", 1], ["b", 2]]'}, text_column="column_1")
    assert found.records() == [{"column_1": "a", "column_2": 1}, {"column_1": "b", "column_2": 2}]


@pytest.mark.parametrize(
    "record",
    [
        {"contents": "a", "comments": [{"contents": "b"}]},
        {"messages": [{"role": "user", "content": "a"}]},
        {"prompt": {"a": "b"}, "reward": {"c": "d"}},
    ],
)
def test_a_single_record_is_not_taken_for_a_table(record):
    assert read({"a.json": json.dumps(record).encode()}, require_text=False).records() == [record]


def test_an_object_that_may_mean_several_things_is_refused_with_the_option():
    files = {"a.json": b'{"train": [{"contents": "a"}], "test": [{"contents": "b"}]}'}
    with pytest.raises(MalformedInput, match=r"'train' and 'test'.*`records_field`"):
        read(files)
    assert read(files, records_field="test")["contents"] == ["b"]
    files = {"a.json": b'{"p": {"x": 1}, "q": {"x": 2}}'}
    with pytest.raises(MalformedInput, match="`json_layout`"):
        read(files, require_text=False)
    assert read(files, require_text=False, json_layout="index")["x"] == [1, 2]
    assert read(files, require_text=False, json_layout="columns")["q"] == [2]
    assert read(files, require_text=False, json_layout="records")["q"] == [{"x": 2}]
