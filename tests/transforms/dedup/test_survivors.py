"""Which copy stays, and copies that are only formatted otherwise."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.pipeline_kit import build, ledger, rows, write_texts
from transforms.errors import UsageError

TEXT = " ".join(f"word{number}" for number in range(60))
COPIES = [("old", 3, None), ("fork/a", None, 1.0), ("main", 9, float("nan")), ("fork/b", 9, 0.5)]


@pytest.mark.parametrize("step", ["ededup", "fdedup"])
@pytest.mark.parametrize(
    ("prefer", "survivor"),
    [
        ([], 0),
        ("stars desc", 2),
        (["stars DESC", "name = fork/*"], 3),
        (["name=fork/*"], 1),
        (["score desc"], 1),
        (["score asc"], 3),
        (["name = fork"], 0),
    ],
    ids=str,
)
def test_the_preferred_copy_stays(tmp_path, step, prefer, survivor):

    (tmp_path / "in").mkdir()
    schema = pa.schema(
        {"contents": pa.string(), "name": pa.string(), "stars": pa.int64(), "score": pa.float64()}
    )
    for number, fields in enumerate(COPIES):
        text = TEXT + f" end{number}" * (step == "fdedup")
        pq.write_table(
            pa.table([[value] for value in (text, *fields)], schema), tmp_path / f"in/{number}.parquet"
        )
    build(step, tmp_path / "in", tmp_path / "out", options={f"{step}.prefer": prefer})
    assert rows(tmp_path / "out", step)["name"].to_pylist() == [COPIES[survivor][0]]
    assert ledger(tmp_path / "out", step)["kept_source"].to_pylist() == [f"{survivor}.parquet"] * 3


@pytest.mark.parametrize(("rule", "message"), [("stars", "COLUMN desc"), ("stars desc", "no column 'stars'")])
def test_a_wrong_rule_is_refused(tmp_path, rule, message):
    write_texts(tmp_path / "in/a.jsonl", [TEXT])
    with pytest.raises(UsageError, match=message):
        build("ededup", tmp_path / "in", tmp_path / "out", options={"ededup.prefer": [rule]})


@pytest.mark.parametrize(("option", "kept"), [("word", 3), ("code", 2)])
def test_code_shingles_survive_reformatting(tmp_path, option, kept):
    tight = "".join(f"if(a_{n}>{n}){{call('x',b{n});}}\n" for n in range(30))
    loose = "".join(f'if (a_{n} > {n}) {{\n    call("x", b{n})\n}}\n' for n in range(30))
    write_texts(tmp_path / "in/a.jsonl", [tight, loose, tight.replace("a_", "c_")])
    build("fdedup", tmp_path / "in", tmp_path / "out", options={"fdedup.shingle_option": option})
    assert len(rows(tmp_path / "out", "fdedup")) == kept
