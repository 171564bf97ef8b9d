from collections import Counter

import pytest

from tests.dpk_assets.explain.explain_kit import TOKENIZER, module, report, write_texts
from tests.pipeline_kit import build, rows, write_zip
from tests.transforms.code.license_kit import MIT


def test_the_report_shows_licences_and_where_the_tokens_are(tmp_path):
    files = {"LICENSE": MIT, "big.py": module("big", 90), "small.py": module("small"), "a.js": module("web")}
    write_zip(tmp_path / "in/open.zip", files)
    write_zip(tmp_path / "in/bare.zip", {"a.py": module("bare", 2)})
    steps = [
        "code2parquet",
        "pii_redactor",
        "license_select",
        "file_select",
        {"tokenization": {"tokenizer": TOKENIZER}},
    ]
    build({"steps": steps}, tmp_path / "in", out := tmp_path / "out")
    page = report(out)

    def table(name):
        cells = page.select(f"#{name} th"), page.select(f"#{name} td.n")
        return [
            (th.select_one("bdi").text, int(td.contents[0].replace(",", "")))
            for th, td in zip(*cells, strict=True)
        ]

    sizes, by_language = rows(out, "tokenization")["token_count"].to_pylist(), Counter()
    for language, size in zip(
        rows(out, "file_select")["programming_language"].to_pylist(), sizes, strict=True
    ):
        by_language[language] += size
    assert page.select_one("#contents [data-redactions]")
    assert table("licenses") == [("MIT", 3), ("none stated", 1)]
    assert table("sizes-programming_language") == by_language.most_common()
    assert table("largest")[0] == ("big.py open.zip:2", max(sizes))
    assert "MIT 75" in (out / "_publish/README.md").read_text()


@pytest.mark.parametrize("unit", ["bytes", "tokens"])
def test_the_card_gives_languages_by_size_and_they_add_up(tmp_path, unit):
    texts = [{"contents": " a" * 600, "programming_language": "Big"}]
    texts += [{"contents": " a" * 5, "programming_language": f"L{n // 4:02}"} for n in range(80)]
    write_texts(tmp_path / "in/a.jsonl", texts)
    steps = ["documents", {"tokenization": {"tokenizer": TOKENIZER}}]
    build({"steps": steps if unit == "tokens" else steps[:1]}, tmp_path / "in", out := tmp_path / "out")
    report(out)
    shares = ", ".join(["Big 60.0%", *(f"L{n:02} 2.0%" for n in range(11)), "others 18.0%"])
    assert f"Languages, by {unit}: {shares}." in (out / "_publish/README.md").read_text()


def test_merged_repositories_have_tokens_by_language(tmp_path):
    files = {f"{n}.py": module(f"m{n}") for n in range(8)} | {"z.js": module("web", 160)}
    write_zip(tmp_path / "in/a.zip", files)
    steps = ["code2parquet", "repo_level_order", {"tokenization": {"tokenizer": TOKENIZER}}]
    build({"steps": steps}, tmp_path / "in", out := tmp_path / "out", shard_size="4KB")
    cells = report(out).select("#sizes-programming_language :is(bdi, td.n)")
    python, javascript = (int(cell.contents[0].replace(",", "")) for cell in cells[1::2])
    assert [cell.text for cell in cells[::2]] == ["Python", "JavaScript"] and 1.5 < python / javascript < 2.5
    (members,) = rows(out, "tokenization")["dpk_members"].to_pylist()
    assert python + javascript == sum(member["length"] for member in members)


def test_the_credit_is_published_with_the_text_and_follows_a_withdrawal(tmp_path):
    for name in ("first", "second", "third"):
        write_zip(tmp_path / f"in/{name}.zip", {"LICENSE": MIT, "a.py": module(name)})
    steps = ["code2parquet", "license_select", {"attribution": {"as": "credit"}}]
    recipe = {"steps": [*steps, {"repo_level_order": {"after": "license_select"}}, "ededup"]}
    build(recipe, tmp_path / "in", out := tmp_path / "out")
    report(out)
    notice = out / "_publish/export/credit/NOTICE.txt"
    assert "\nsecond\n" in notice.read_text()
    assert "`export/credit/` names it" in (out / "_publish/README.md").read_text()

    (tmp_path / "in/second.zip").unlink()
    build(recipe, tmp_path / "in", out)
    assert "\nfirst\n" in notice.read_text() and "\nsecond\n" not in notice.read_text()
