import json

import pytest

from tests.pipeline_kit import build, rows
from tests.transforms.screening.screening_kit import write_records
from transforms.errors import UsageError

NAMES = ["MIT", " mit ", "GPL-3.0", "MIT AND GPL-3.0", None, ""]


def statuses(tmp_path, licenses, listed=("MIT",), column="license", **options):
    write_records(tmp_path / "in/a.jsonl", [{column: each} for each in licenses])
    (tmp_path / "list.json").write_text(json.dumps(listed), "utf-8-sig")
    options = {"license_select": {"licenses_file": tmp_path / "list.json", **options}}
    assert not build("license_select", tmp_path / "in", tmp_path / "out", options=options).errors
    return rows(tmp_path / "out", "license_select")["license_status"].to_pylist()


def test_an_edit_of_the_list_or_the_options_changes_the_status(tmp_path):
    assert statuses(tmp_path, NAMES) == [1, 1, 0, 0, 0, 0]
    assert statuses(tmp_path, NAMES, allow_no_license=True) == [1, 1, 0, 0, 1, 1]
    assert statuses(tmp_path, NAMES, ["gpl-3.0"]) == [0, 0, 1, 0, 0, 0]
    assert statuses(tmp_path, NAMES, ["GPL-3.0"], deny_licenses=True) == [1, 1, 0, 0, 0, 0]


def test_every_licence_of_a_list_must_pass(tmp_path):
    lists, named = [["MIT"], ["MIT", "GPL"], [], None], {"column": "terms", "license_column_name": "terms"}
    assert statuses(tmp_path, lists, **named) == [1, 0, 0, 0]
    assert statuses(tmp_path, lists, ["GPL"], deny_licenses=True, **named) == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("licenses", "listed", "message"),
    [(NAMES, [], "a JSON list"), (NAMES, {"MIT": 1}, "a JSON list"), ([1], ["MIT"], "int64, not licences")],
)
def test_bad_input_is_refused(tmp_path, licenses, listed, message):
    with pytest.raises(UsageError, match=message):
        statuses(tmp_path, licenses, listed)


def test_a_licence_column_without_a_list_says_what_to_set(tmp_path):
    write_records(tmp_path / "in/a.jsonl", [{"contents": "x", "license": "MIT"}])
    with pytest.raises(UsageError, match="set `licenses_file`"):
        build("license_select", tmp_path / "in", tmp_path / "out")
