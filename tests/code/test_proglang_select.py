from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from pydantic import ValidationError

import dpk_assets
from tests.data_prep_kit import assert_same_rows, recorded
from tests.transform_kit import apply
from transforms.code.proglang_select import ProglangSelect
from transforms.errors import UsageError


@pytest.mark.parametrize("name", ["upstream", "edge"])
def test_data_prep_kits_cases(name):
    options, [(table, expected)], case = recorded("proglang_select", name, "proglang_select_")
    result = apply(ProglangSelect(**options), table)
    assert_same_rows(result.rows, expected)
    assert len(result.stats) == 2
    assert result.stats.items() <= case["stats"].items()


def test_a_file_saved_on_windows_is_read_and_an_edit_changes_the_state(tmp_path):
    path = tmp_path / "allowed.txt"
    path.write_bytes(b"\xef\xbb\xbfPython \r\n\r\n Go\r\n")
    step = ProglangSelect(allowed_langs_file=str(path), allowed_languages=["C"])
    languages = pa.array(["Python", "Go", "", "C", None]).dictionary_encode()
    rows = apply(step, {"programming_language": languages}).rows
    assert rows["allowed_language"].to_pylist() == [True, True, False, False, False]
    before = step.state()
    path.write_text("Python")
    assert step.state() != before


def test_a_name_that_no_file_gets_draws_a_warning(caplog):
    ProglangSelect(allowed_languages=["Go", "javascript"]).state()
    (message,) = caplog.messages
    assert "no 'javascript'" in message
    assert "Did you mean 'JavaScript'?" in message


def test_the_code_recipe_names_only_known_languages(caplog):
    steps = yaml.safe_load((Path(dpk_assets.__file__).parent / "recipes" / "code.yaml").read_text())["steps"]
    (options,) = (step["proglang_select"] for step in steps if "proglang_select" in step)
    ProglangSelect(**options).state()
    assert caplog.messages == []


def test_no_languages_is_refused(tmp_path):
    with pytest.raises(ValidationError, match="allowed_languages or allowed_langs_file"):
        ProglangSelect()
    step = ProglangSelect(allowed_langs_file=str(tmp_path / "allowed.txt"))
    with pytest.raises(UsageError, match="cannot read"):
        step.state()
    (tmp_path / "allowed.txt").write_text("\n")
    with pytest.raises(UsageError, match="names no language"):
        step.state()
