import pytest

from tests.pipeline_kit import build, ledger, rows, write_texts

RUN = " ".join(f"word{number}" for number in range(17)) + "."


@pytest.mark.parametrize(("options", "is_cut"), [({}, True), ({"length_thresh": 54}, False)])
def test_length_thresh_sets_the_shortest_run_across_files(tmp_path, options, is_cut):
    write_texts(tmp_path / "in/a.jsonl", [RUN], "text")
    write_texts(tmp_path / "in/b.jsonl", [f"New.\n{RUN}", RUN], "text")
    options = {"text_column": "text", "rep_removal": {"contents_column_name": "text", **options}}
    build("rep_removal", tmp_path / "in", tmp_path / "out", options=options)
    kept = rows(tmp_path / "out", "rep_removal")["text"].to_pylist()
    assert kept == ([RUN, "New."] if is_cut else [RUN, f"New.\n{RUN}", RUN])
    assert ledger(tmp_path / "out", "rep_removal")["reason"].to_pylist() == ["emptied"] * is_cut
