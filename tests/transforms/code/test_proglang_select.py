import re

import pyarrow as pa
import pytest
from pydantic import ValidationError

from tests.data_prep_kit import assert_same_rows, recorded
from tests.pipeline_kit import build, rows, write_zip
from tests.transform_kit import LocalContext, apply
from transforms.code.proglang_select import ProglangSelect
from transforms.errors import UsageError


def test_data_prep_kits_case():
    options, [(table, expected)], case = recorded("proglang_select", "upstream", "proglang_select_")
    result = apply(ProglangSelect(**options), table)
    assert_same_rows(result.rows, expected)
    assert len(result.stats) == 2
    assert result.stats.items() <= case["stats"].items()


def test_letter_case_and_padding_do_not_matter():
    table = {"programming_language": ["Java", "java", "C", "C++", " Go", "", None]}
    rows = apply(ProglangSelect(allowed_languages=["JAVA", "c", "Go"]), table).rows
    assert rows["allowed_language"].to_pylist() == [True, True, True, False, True, False, False]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read_and_an_edit_changes_the_state(tmp_path, encoding):
    path = tmp_path / "allowed.txt"
    path.write_bytes("Python \r\n\r\n Go\r\n".encode(encoding))
    step = ProglangSelect(allowed_langs_file=str(path), allowed_languages=["C"])
    languages = pa.array(["Python", "Go", "", "C", None]).dictionary_encode()
    rows = apply(step, {"programming_language": languages}).rows
    assert rows["allowed_language"].to_pylist() == [True, True, False, False, False]
    before = step.state()
    path.write_text("Python")
    assert step.state() != before


@pytest.mark.parametrize(
    ("name", "meant"), [("Pyhton", "Python"), ("cpp", "C++"), ("bash", "Shell"), ("golang", "Go")]
)
def test_a_name_that_no_file_can_get_is_refused_before_any_work(tmp_path, name, meant):
    write_zip(tmp_path / "in/a.zip", {"a.py": "pass"})
    steps = ["code2parquet", "ededup", {"proglang_select": {"allowed_languages": ["rust", name]}}]
    with pytest.raises(UsageError, match=re.escape(f"no '{name}'. Did you mean '{meant}'?")):
        build({"steps": steps}, tmp_path / "in", tmp_path / "out")
    assert not list(tmp_path.glob("out/code2parquet/*"))


def test_the_names_are_those_of_the_table_in_use(tmp_path):
    write_zip(tmp_path / "in/a.zip", {"a.cs": "class A {}", "a.py": "pass"})
    (tmp_path / "table.json").write_text('{"C-sharp": [".cs"]}')

    def select(name):
        source = {"code2parquet": {"supported_langs_file": str(tmp_path / "table.json")}}
        steps = [source, {"proglang_select": {"allowed_languages": [name]}}]
        return build({"steps": steps}, tmp_path / "in", tmp_path / "out")["proglang_select"]

    assert "notes" not in select("C-sharp").stats
    assert rows(tmp_path / "out", "proglang_select")["allowed_language"].to_pylist() == [True, False]
    with pytest.raises(UsageError, match="no 'Python'"):
        select("Python")


def test_a_column_from_elsewhere_may_hold_any_name():
    step, context = ProglangSelect(allowed_languages=["go", "C-sharp"]), LocalContext()
    batch = pa.table({"programming_language": ["C-sharp"]})
    step.check_columns(batch.schema)
    assert step.annotate(batch, context)["allowed_language"].to_pylist() == [True]
    (note,) = context.notes
    assert "'C-sharp'" in note


def test_no_languages_is_refused(tmp_path):
    with pytest.raises(ValidationError, match="allowed_languages or allowed_langs_file"):
        ProglangSelect()
    step = ProglangSelect(allowed_langs_file=str(tmp_path / "allowed.txt"))
    with pytest.raises(UsageError, match="cannot read"):
        step.state()
    (tmp_path / "allowed.txt").write_text("\n")
    with pytest.raises(UsageError, match="names no language"):
        step.state()
