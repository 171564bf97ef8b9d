"""What `pii_redactor` finds is in no later table, and in nothing that is said about the output."""

import json

import pytest

from tests.dpk_assets.explain.explain_kit import command, report, story
from tests.pipeline_kit import build, dataset
from tests.transforms.screening.screening_kit import gibberish, github_token, write_records

TOKEN, PASSWORD, MAIL, ADDRESS = github_token(), "x7" + gibberish(10), "jo.doe@corp.io", "5.6.7.8"
# The token straddles the end of an excerpt, so that cutting before concealing would leave its start.
TEXT = f'password = "{PASSWORD}"\n{MAIL} host {ADDRESS}\n{"word " * 32}{TOKEN}\n{"more words here " * 40}'
QUOTING = """
from dpk_assets import Filter, Verdict

class Quoting(Filter):
    def judge(self, batch, context):
        texts = batch["contents"].to_pylist()
        return Verdict([text.endswith("spam") for text in texts], "spam", [text[:80] for text in texts])
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "quoting.py").write_text(QUOTING)
    texts = [TEXT, TEXT, TEXT.replace(TOKEN, f"{TOKEN} too"), f"{TEXT} spam", "Nothing to hide."]
    records = [
        {"contents": text, "title": f"log{n} {PASSWORD} {ADDRESS}"} for n, text in enumerate(texts[:4])
    ]
    write_records(tmp_path / "in/a.jsonl", [*records, {"contents": texts[4]}])
    return {
        "steps": [
            "documents",
            f"{tmp_path}/quoting.py:Quoting",
            "ededup",
            "fdedup",
            "pii_redactor",
            "profiler",
        ]
    }


@pytest.mark.parametrize("until", ["documents", "fdedup", None])
def test_no_explanation_quotes_a_value(tmp_path, recipe, until):
    output = tmp_path / "out"
    said = [repr(build(recipe, tmp_path / "in", output, until=until)), str(report(output))]
    patterns = ["a.jsonl", f"log0 {PASSWORD[:-3]}ab 5.6.7.0"]
    answers = [
        command("why", output, pattern, *flags).output for pattern in patterns for flags in ([], ["--json"])
    ]
    assert "<PASSWORD>" in answers[0]
    assert "Did you mean log0 <PASSWORD>" in answers[2]
    kept = [path for folder in ("_meta", "_publish") for path in (output / folder).rglob("*.*")]
    said += [path.read_text() for path in kept if path.suffix in (".json", ".md")]
    later = [rows for name, rows in dataset(output).items() if name.endswith(("pii_redactor", "profiler"))]
    everything = json.dumps([said, answers, later]).lower()
    assert [value for value in (TOKEN[:10], PASSWORD, MAIL, ADDRESS) if value.lower() in everything] == []


def test_why_says_what_was_replaced(tmp_path, recipe):
    build(recipe, tmp_path / "in", tmp_path / "out")
    first, last = (story(tmp_path / "out", f"a.jsonl:{n}")["steps"]["pii_redactor"] for n in (1, 5))
    assert (first["changed_text"], last["changed_text"]) == (True, False)
    assert first["values"] == {"detected_pii": ["EMAIL_ADDRESS", "IP_ADDRESS", "KEY", "PASSWORD"]}


def test_the_report_counts_each_kind(tmp_path):
    write_records(tmp_path / "in/a.jsonl", [{"contents": f"{TOKEN} {MAIL} {MAIL}"}, {"contents": "None."}])
    build("pii_redactor", tmp_path / "in", tmp_path / "out")
    card = report(tmp_path / "out").select_one("[data-redactions]")
    counts = {row["data-kind"]: row.select_one(".n").contents[0] for row in card.select("tr")}
    assert counts == {"key": "1", "password": "0", "email_address": "2", "ip_address": "0"}
    assert "in 1 of 2 documents" in card.h3.text
