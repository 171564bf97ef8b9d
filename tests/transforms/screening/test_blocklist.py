import gzip

from tests.pipeline_kit import build, rows
from tests.transforms.screening.screening_kit import write_records

MARKS = {
    "https://bad.org/a": "bad.org",
    "http://me@WWW.Bad.org:8080/": "www.bad.org",
    "spam.blogspot.com/a": "spam.blogspot.com",
    "https://ham.blogspot.com/": "",
    "https://notbad.org/bad.org": "",
    "A title": "",
    None: "",
}


def test_it_marks_the_hosts_of_a_folder_of_lists_and_removes_nothing(tmp_path):
    write_records(tmp_path / "in/a.jsonl", [{"title": url, "n": 1} for url in MARKS])
    (folder := tmp_path / "lists/gambling").mkdir(parents=True)
    (folder / "domains").write_bytes(b"# Comment\r\nbad.org\r\n")
    (folder / "domains.1.gz").write_bytes(gzip.compress(b"spam.blogspot.com"))
    (folder / "urls").write_text("notbad.org/bad.org")
    (folder / "usage").write_text("black")
    options = {"blocklist.blocked_domain_list_path": folder.parent}
    summary = build("blocklist", tmp_path / "in", tmp_path / "out", options=options)
    assert rows(tmp_path / "out", "blocklist")["blocklisted"].to_pylist() == list(MARKS.values())
    assert summary.steps[-1].stats["block_listed_docs_count"] == 3
