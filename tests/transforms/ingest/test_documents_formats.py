import bz2
import gzip
import io
import json
import lzma
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.pipeline_kit import zip_bytes
from tests.transform_kit import LocalContext, input_file
from tests.transforms.ingest.documents_kit import jsonl, parquet, read
from transforms.columns import BATCH_BYTES
from transforms.errors import MalformedInput, UsageError
from transforms.ingest._documents import json_cursor
from transforms.ingest.documents import Documents
from transforms.source import InputFile, Part

RECORDS = [
    {"id": "007", "contents": 'Grüße, "Welt"; zwei\nZeilen', "day": "2024-01-02"},
    {"id": "1e3", "contents": "日本語\u2028🙂", "day": "2024-01-02T03:04:05"},
]
LINES = jsonl(*RECORDS).decode()
CSV = 'id,contents,day\n007,"Grüße, ""Welt""; zwei\nZeilen",2024-01-02\n'
CSV += "1e3,日本語\u2028🙂,2024-01-02T03:04:05\n"
SEMICOLONS = CSV.replace(",", ";").replace("Grüße;", "Grüße,")
CLEAN = {
    "lines": ("a.jsonl", LINES),
    "lines called json": ("a.json", LINES),
    "array": ("a.json", json.dumps(RECORDS)),
    "indented array": ("a.json", json.dumps(RECORDS, indent=2, ensure_ascii=False)),
    "array called jsonl": ("a.jsonl", json.dumps(RECORDS)),
    "indented objects": ("a.jsonl", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
    "csv": ("a.csv", CSV),
    "semicolons": ("a.csv", SEMICOLONS),
    "excel hint": ("a.csv", "sep=;\n" + SEMICOLONS),
    "empty spreadsheet rows": ("a.csv", ",,\n" + CSV + ",,\n"),
    "spaces after commas": ("a.csv", CSV.replace(",", ", ").replace("Grüße, ", "Grüße,")),
    "empty last column": ("a.csv", CSV.replace("day", "day,").replace("02\n", "02,\n").replace("05", "05,")),
    "commas called tsv": ("a.tsv", CSV),
    "tsv": ("a.tsv", CSV.replace(",", "\t").replace("Grüße\t", "Grüße,")),
}
SAVED = {
    "plain": ("", str.encode),
    "bom": ("", lambda text: text.encode("utf-8-sig")),
    "utf-16": ("", lambda text: text.encode("utf-16")),
    "utf-16 big-endian": ("", lambda text: ("\ufeff" + text).encode("utf-16-be")),
    "crlf": ("", lambda text: re.sub("\n(?!Zeilen)", "\r\n", text).encode()),
    "cr": ("", lambda text: re.sub("\n(?!Zeilen)", "\r", text).encode()),
    "blank lines": ("", lambda text: (text + "\n \n\n").encode()),
    "no last newline": ("", lambda text: text.rstrip().encode()),
    "gzip": (".gz", lambda text: gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode())),
    "zstd": (".zst", lambda text: b"".join(zstd(half.encode()) for half in (text[:9], text[9:]))),
    "bzip2": (".bz2", lambda text: bz2.compress(text.encode())),
    "zip": (".zip", lambda text: zip_bytes({"a": text, "__MACOSX/._a": "x"})),
    "rotated": (".1", str.encode),
    "rotated gzip": (".2024-01-02.gz", lambda text: gzip.compress(text.encode())),
    "gzip not so called": ("", lambda text: gzip.compress(text.encode())),
    "only called gzip": (".gz", str.encode),
    "xz": (".xz", lambda text: lzma.compress(text.encode())),
}


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", CLEAN)
def test_a_file_gives_the_same_rows_however_it_is_saved(layout, saved):
    (name, text), (compression, encode) = CLEAN[layout], SAVED[saved]
    found = read({(name + compression).upper(): encode(text)}, parts=3)
    assert (found.records(), found["dpk_position"], found.skipped) == (RECORDS, [0, 1], [])


@pytest.mark.parametrize("saved", ["plain", "bom", "utf-16", "crlf", "gzip"])
def test_a_text_file_is_one_document(saved):
    compression, encode = SAVED[saved]
    found = read(
        {f"a.md{compression}": encode("# Grüße\n\naus Köln\n"), "empty.txt": b""}, text_column="text"
    )
    assert found.records() == [{"text": "# Grüße\n\naus Köln\n"}, {"text": ""}]


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", "café"), ("a.csv", "contents\ncafé"), ("a.json", '["café"]')]
)
def test_a_legacy_encoding_is_named_and_can_be_set(name, text):
    with pytest.raises(MalformedInput, match="`encoding`"):
        read({name: text.encode("cp1252")})
    files = {name: text.encode("cp1252"), "b.jsonl": '{"contents": "é"}'.encode("utf-8-sig")}
    assert read(files, encoding="cp1252")["contents"] == ["café", "é"]


def test_bad_lines_go_to_the_ledger_and_the_rest_is_read():
    lines = [
        b'{"contents": "first"}',
        b"",
        b'{"contents": "cut sho',
        b'{"contents": "caf\xe9"}',
        b'{"contents": "half \\ud83d"}',
        b'["contents"]',
        b'{"contents": "one"} {"contents": "two"}',
        b'{"contents": ' + b"[" * 100_000,
        b'{"contents": "' + b"x" * 200_000 + b'"}',
        b'\xef\xbb\xbf{"contents": "last", "score": Infinity}',
    ]
    for parts in (1, 7):
        found = read({"a.jsonl": b"\n".join(lines)}, parts, max_record_bytes=150_000)
        assert (found["dpk_position"], found["score"]) == ([0, 4, 9], [None, None, float("inf")])
        assert found.reasons() == [
            (2, "bad_json"),
            (3, "bad_encoding"),
            (5, "not_an_object"),
            (6, "bad_json"),
            (7, "bad_json"),
            (8, "too_large"),
        ]


ODD_VALUES = [
    *("NaN", "Infinity", "-Infinity", "nan", "Inf", "-Inf", "-NaN", "1e999", "1e-999", "-0", "-0.0"),
    *("01", "1.", ".5", "+1", "1e2", "0.1", "2.2250738585072011e-308", "0.30000000000000004441"),
    *(r'"\ud83d"', r'"\ude00"', r'"\ud83d\ude00"', r'"\u0000"', r'"\x41"', '"\t"', '"\0"', '"\udcff"'),
    *("[1,]", "[null]", "[null, 1]", "[[], null]", "[{}]", '{"a": null}', "1,", '1, "value": 2'),
    *("tru", "'a'", "1 /* c */", "1}{", "[{}\n{}]", "1}x{"),
]


@pytest.mark.parametrize("value", ODD_VALUES, ids=ascii)
@pytest.mark.parametrize("neighbour", ["null", "0.5", '"text"', "[1]"])
def test_a_line_means_the_same_to_both_parsers(value, neighbour):
    lines = "".join(f'{{"contents": "a", "value": {each}}}\n' for each in (neighbour, value))

    def outcome(ending):
        try:
            found = read({"a.jsonl": (lines + ending).encode(errors="surrogateescape")})
        except UsageError as error:
            return str(error)
        # Compared as text for NaN's sake, but the two zeros are one number.
        return repr(found.records()).replace("-0.0", "0.0"), found.reasons()

    # A blank line takes its batch off the fast way.
    assert outcome("") == outcome("\n")


@given(st.lists(st.one_of(st.text().map(lambda text: {"contents": text}), st.none())), st.integers(1, 60))
def test_each_line_is_in_exactly_one_part(records, parts):
    data = b"".join(jsonl(record) if record else b"\n" for record in records)
    found = read({"a.jsonl": data}, parts)
    assert list(zip(found["dpk_position"], found.records(), strict=True)) == [
        (position, record) for position, record in enumerate(records) if record
    ]


@pytest.mark.parametrize("buffer_bytes", [1, 2, 3, 7])
def test_an_array_is_read_across_buffer_ends(monkeypatch, buffer_bytes):
    monkeypatch.setattr(json_cursor, "BUFFER_BYTES", buffer_bytes)
    found = read({"a.json": b' [ {"contents": "a]"} , 12.5e+10,null,{"contents": "\\"b"}\n]\n'})
    assert (found["contents"], found["dpk_position"]) == (["a]", '"b'], [0, 3])
    assert found.reasons() == [(1, "not_an_object"), (2, "not_an_object")]


@pytest.mark.parametrize("buffer_bytes", range(1, 30))
def test_a_backslash_outside_strings_means_the_same_at_a_buffers_end(monkeypatch, buffer_bytes):
    monkeypatch.setattr(json_cursor, "BUFFER_BYTES", buffer_bytes)
    found = read({"a.json": b'[{"a": \\" 1234567890 [\\]}, {"contents": "a"}]'}, max_record_bytes=20)
    assert (found["contents"], found.reasons()) == (["a"], [(0, "too_large")])


MANY = jsonl(*({"contents": str(number**5)} for number in range(20_000)))
DAMAGED = {
    "cut.jsonl.gz": (gzip.compress(MANY)[:-4], "cut short"),
    "half.jsonl.gz": (gzip.compress(MANY)[:100_000], "cut short"),
    "empty.jsonl.gz": (b"", "empty"),
    "cut.jsonl.zst": (zstd(MANY)[:-20], "cut short"),
    "cut.jsonl.xz": (lzma.compress(MANY[:9999])[:-20], "cut short"),
    "cut.jsonl.bz2": (bz2.compress(MANY[:9999])[:-20], "cut short"),
    "two.jsonl.zip": (zip_bytes({"a.jsonl": "{}", "b.jsonl": "{}"}), "2 members"),
    "cut.jsonl.zip": (zip_bytes({"a.jsonl": MANY})[:-30], "cut short"),
    "cut.arrow": (b"ARROW1\0\0", "damaged"),
    "python.jsonl": (b"{'contents': 'a'}\n{'contents': 'b'}\n", "no JSON record. In line 1"),
    "numbers.json": (b"[1, 2]", "must be a JSON object"),
    "wrapped.json": (b'{"data": [{"contents": "a"}, {"cont', "cut short"),
    "stray.json": (b'[{"contents": "a"}, {"contents": "5" x"}, {"contents": "6" x"}]', "record 2"),
    "nul.csv": (b"contents,a\0b,a\0c\n1,2,3\n", "NUL"),
    "nul.jsonl": (jsonl({"contents": "a", "meta": {"a\0b": 1, "a\0c": 2}}), "NUL"),
    "ragged.csv": (b"id,contents\n1\n2\n", "no row fits"),
    "cut.json": (b'[{"contents": "a"},\n{"contents": "b"}', "line 2"),
    "cut.parquet": (parquet({"contents": ["a"]})[:-9], "damaged"),
    "empty.parquet": (b"", "damaged"),
    "twice.csv": (b"contents,contents\na,b\n", "2 columns called 'contents'"),
    "quote.csv": (b'contents\na\n"open\nb\nc\n', "line 3"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_an_error(name):
    data, cause = DAMAGED[name]
    with pytest.raises(MalformedInput, match=cause):
        read({name: data})


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.jsonl.zst", "a.parquet", "a.csv"])
def test_a_failing_disk_is_not_taken_for_damage(name):
    class Failing(io.BytesIO):
        def readinto(self, buffer):
            raise OSError("the disk went away")

    with pytest.raises(OSError, match="the disk went away"):
        Documents().inspect(InputFile(name, 100, lambda: Failing(bytes(100))), Part())


def test_csv_rows_that_do_not_fit_the_header_go_to_the_ledger():
    data = b'id, contents\n1,a\n2\n\n3,b,c\n4,"said" he\n5,,\n'
    found = read({"a.csv": data})
    assert found.records() == [{"id": "1", "contents": "a"}, {"id": "5", "contents": ""}]
    assert found.reasons() == [(1, "bad_row"), (2, "bad_row"), (3, "bad_row")]
    assert "line 5 has 3 cells" in found.skipped[1].detail
    assert read({"a.csv": data}, quoting=False)["contents"] == ["a", '"said" he', ""]


def test_a_csv_column_without_a_name_is_kept_if_it_has_values():
    assert read({"a.csv": b",contents,\n0, a,\n"}).records() == [{"column_1": "0", "contents": " a"}]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt"])
def test_a_50_mb_document(name):
    text = "word " * 10_000_000
    record = f'{{"contents": "{text}"}}'
    data = {"a.jsonl": record, "a.json": f"[{record}]", "a.csv": f"contents\n{text}", "a.txt": text}[name]
    assert read({name: data.encode()})["contents"] == [text]


def test_parquet_is_split_between_row_groups():
    data = parquet({"contents": [str(number) for number in range(100)]}, row_group_size=7)
    assert Documents().measure(input_file("a.parquet", data)).max_parts == 15
    found = read({"a.parquet": data}, parts=4)
    assert found["dpk_position"] == [int(text) for text in found["contents"]] == list(range(100))


def test_a_parquet_column_over_2_gib_comes_in_small_batches():
    texts = pa.DictionaryArray.from_arrays([0] * 4400, ["x" * 500_000])
    file = input_file("a.parquet", parquet({"contents": texts}, store_schema=False))
    batches = Documents().read(file, Part(), pa.schema([("contents", pa.string())]), LocalContext())
    sizes = [table["contents"].nbytes for table in batches]
    assert sum(sizes) > 2**31 and max(sizes) <= BATCH_BYTES


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.parquet", "a.arrow", "a.csv.zip", "a.txt"])
def test_a_git_lfs_pointer_is_named(name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5a' * 32}\nsize 7340\n"
    with pytest.raises(MalformedInput, match="git lfs pull"):
        read({name: pointer.encode()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"contents": "cut \\ud83d"}\n{"contents": "whole \\ud83d\\ude42"}'),
        ("a.jsonl", '{"contents": "cut \ud83d"}\n{"contents": "whole 🙂"}'),
        ("a.json", '[{"contents": "cut \\ude42"}, {"contents": "whole 🙂", "\\ud83d": 1}]'),
        ("a.json", '["cut \ud83d", "whole 🙂"]'),
        ("a.csv", "contents\ncut \ud83d\nwhole 🙂"),
    ],
    ids=ascii,
)
def test_half_of_a_surrogate_pair_costs_one_character(name, text, encoding):
    found = read({name: text.encode(encoding, "surrogatepass")})
    assert found["contents"] == ["cut \ufffd", "whole 🙂"] and "surrogate" in found.notes


def test_suffixes_limit_the_inputs_and_can_be_a_column():
    names = ["a.jsonl", "a.JSONL.gz", "a.csv", "a.csv.zst", "a.md"]
    chosen = Documents(suffixes=["JSONL", ".csv.zst"])
    assert list(filter(chosen.accepts, names)) == ["a.jsonl", "a.JSONL.gz", "a.csv.zst"]
    found = read({"a.v2.TXT": b"a", "b.jsonl.gz": gzip.compress(LINES.encode())}, suffix_column="suffix")
    assert found["suffix"] == [".txt", ".jsonl.gz", ".jsonl.gz"]


@pytest.mark.parametrize("options", [{"suffixes": [".pdf"]}, {"encoding": "utf-9"}, {"delimiter": "||"}])
def test_wrong_options_are_refused(options):
    with pytest.raises(ValidationError):
        Documents(**options)
