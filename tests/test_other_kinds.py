"""Follows docs/other-kinds.md."""

import shutil

from tests.pipeline_kit import build, ledger, rows, write_texts
from tests.test_docs import blocks
from tests.transform_kit import ROOT

EXAMPLE = ROOT / "examples" / "other_kinds"


def test_the_page_shows_the_files_as_they_are():
    files = [
        (EXAMPLE / name).read_text()
        for name in ("subtitles.py", "openings.py", "share.py", "transcripts.py", "sentences.py", "lines.py")
    ]
    assert blocks("docs/other-kinds.md", "python") == files


def test_the_three_kinds_work_with_public_names_alone(tmp_path):
    data, output = shutil.copytree(EXAMPLE / "data", tmp_path / "data"), tmp_path / "out"
    (data / "latin.srt").write_bytes(b"caf\xe9")
    summary = build(EXAMPLE / "recipe.yaml", data, output)

    assert [(error.source, error.message) for error in summary.errors] == [("latin.srt", "it is not UTF-8")]
    assert ledger(output, "subtitles")["reason"].to_pylist() == ["silent", "malformed_input"]
    (copy,) = ledger(output, "openings").to_pylist()
    assert (copy["dpk_source"], copy["kept_source"], copy["kept_position"]) == ("second.srt", "first.srt", 0)
    assert {path.name: path.read_text() for path in (output / "export/lines").iterdir()} == {
        "first.txt": "The ferry leaves at noon.\nBring the map.\n",
        "latin.txt": "",
        "second.txt": "Then we swim.\n",
    }


def test_the_splitter_numbers_its_chunks_and_accounts_for_a_row_without_any(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["We sail. Do you?\nYes! ", "", "Version 1.2"])
    assert not build(f"{EXAMPLE}/sentences.py:Sentences", tmp_path / "in", tmp_path / "out").errors
    table = rows(tmp_path / "out", "sentences").to_pydict()
    assert table["contents"] == ["We sail.", "Do you?", "Yes! ", "Version 1.2"]
    assert (table["dpk_position"], table["dpk_chunk"]) == ([0, 0, 0, 2], [0, 1, 2, 0])
    assert ledger(tmp_path / "out", "sentences")["reason"].to_pylist() == ["no_chunks"]
