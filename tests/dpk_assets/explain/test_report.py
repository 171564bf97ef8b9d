import hashlib
import io
import re
from base64 import b64decode
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from bs4 import BeautifulSoup
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt
from PIL import Image

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.facts import Facts
from tests.browser_kit import browser_tab
from tests.dpk_assets.explain.explain_kit import (
    HOSTILE,
    MEMBERS,
    PLAIN,
    command,
    report,
    story,
    why,
    write_texts,
)
from tests.pipeline_kit import build, dataset, ledger, rows

STEPS = "code2parquet", "ededup", "fdedup", "code_quality", "filter", "tokenization"


def integer(text):
    return int(text.replace(",", "").strip() or 0)


@pytest.mark.slow
def test_in_a_browser(code):
    report(code)
    with browser_tab() as tab:
        page, url = tab.page, (code / "report.html").as_uri()
        page.goto(url)

        def figure(selector):
            return integer(page.inner_text(selector))

        for step in STEPS:
            row = f"#funnel [data-step={step}]"
            assert figure(f"{row} [data-figure=kept]") == len(rows(code, step))
            assert figure(f"{row} [data-figure=removed]") == len(ledger(code, step))
            for reason, count in Counter(ledger(code, step)["reason"].to_pylist()).items():
                assert figure(f"[data-step={step}][data-reason={reason}] [data-figure=documents]") == count
        assert figure("#removed") == sum(len(ledger(code, step)) for step in STEPS) == 9
        assert figure("#tokens") == sum(map(len, rows(code, "tokenization")["tokens"].to_pylist()))
        assert figure(".group[data-step=ededup] [data-figure=copies] >> nth=0") == 2

        page.click("[data-reason=line_max] summary")
        shown = page.inner_text("[data-reason=line_max]")
        assert '</script><img src=x onerror="alert(1)"> {{ 7*7 }} [bold]\\x1b[2J' in shown
        assert "<img src=y onerror=alert(2)>" in shown
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)

        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        assert (tab.errors, tab.requests) == ([], [url])


def test_bytes_languages_words_inputs_and_pairs(code):
    facts, page = Facts.of(Output.at(str(code))), report(code)
    kept = rows(code, "filter")
    kept_bytes = sum(len(text.encode()) for text in kept["contents"].to_pylist())
    assert facts.steps["filter"].bytes_out == facts.steps["tokenization"].bytes_out == kept_bytes
    assert dict(facts.languages[0].documents.top) == Counter(kept["programming_language"].to_pylist())
    assert facts.words[0].commonest[0] == tuple(rows(code, "profiler").to_pylist()[0].values())
    assert facts.lengths.histogram.total == len(kept)
    assert [(i.source, i.removed, i.documents) for i in facts.totals.worst_inputs] == [
        ("beta.zip", 5, len(MEMBERS["beta.zip"])),
        ("alpha.zip", 2, len(MEMBERS["alpha.zip"])),
        ("broken.zip", 1, 1),
        ("more/gamma.zip", 1, 2),
    ]
    assert [mark.text for mark in page.select(".group[data-step=fdedup] mark")] == ["comput", "measur"]
    assert "broken.zip" in page.select_one("#malformed").text
    assert "notes.docx" in page.select_one("#inputs").text
    assert all(step in page.select_one("#time").text for step in (*STEPS, "megatron", "profiler"))


def test_histograms_count_every_document_by_its_fate(code):
    found = {f.limit.measures[0]: f.histogram for f, _ in Facts.of(Output.at(str(code))).limits["filter"]}
    sums = {n: [part.sum() for part in (h.kept, h.removed, h.removed_otherwise)] for n, h in found.items()}
    kept = len(rows(code, "filter"))
    assert sums == {"line_max": [kept, 2, 1], "alphanum_frac": [kept, 1, 2]}


def test_what_it_shows_reproduces_the_dataset(code, tmp_path):
    page = report(code)
    build(yaml.safe_load(page.select_one("#recipe").text), code.parent / "in", tmp_path / "again")
    assert dataset(tmp_path / "again") == dataset(code)
    inputs = sorted(
        path.relative_to(code.parent / "in").as_posix() for path in code.parent.glob("in/**/*.zip")
    )
    sums = "".join(
        f"{hashlib.sha256((code.parent / 'in' / n).read_bytes()).hexdigest()}  {n}\n" for n in inputs
    )
    assert page.select_one("#digests pre").text == sums
    assert hashlib.sha256(sums.encode()).hexdigest() in (code / "_publish/README.md").read_text()
    assert re.search(r"tokenizer_revision\s*[0-9a-f]{40}", page.select_one("#reproduce").text)


def test_the_card_follows_the_hubs_convention(code):
    report(code)
    card = DatasetCard.load(code / "_publish/README.md")
    assert (card.data.language, card.data.size_categories) == (["code"], ["n<1K"])
    configs = {config["config_name"]: config for config in card.data.to_dict()["configs"]}
    assert list(configs) == ["filter", "tokenization", "pack", "profiler"] and configs["filter"]["default"]
    assert all(list(code.glob(config["data_files"][0]["path"])) for config in configs.values())
    assert f"| ededup | {len(rows(code, 'ededup'))} |" in card.text and "| 3 | duplicate 3 |" in card.text
    assert str(code.parent) not in card.content


def test_users_text_stays_text_in_the_card(tmp_path):
    language = "<img src=x>|[a](http://b) *c*\x1b"
    write_texts(tmp_path / "in/a.jsonl", [{"contents": "text", "programming_language": language}])
    criterion = "contents != '\n```\n<b>'"
    build(
        {"steps": ["documents", {"filter": {"criteria_list": [criterion]}}]},
        tmp_path / "in",
        tmp_path / "out",
    )
    report(tmp_path / "out")
    tokens = MarkdownIt().enable("table").parse(DatasetCard.load(tmp_path / "out/_publish/README.md").text)
    (line,) = (token for token in tokens if token.content.startswith("Languages"))
    assert [(part.type, part.content) for part in line.children] == [
        ("text", "Languages, by bytes: <img src=x>|[a](http://b) *c*\\x1b 100%.")
    ]
    (fence,) = (token for token in tokens if token.type == "fence")
    assert yaml.safe_load(fence.content)["steps"][1]["filter"]["criteria_list"] == [criterion]


def test_a_run_that_kept_nothing(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["a", "b", HOSTILE * 2])
    steps = [*PLAIN["steps"], {"tokenization": {"tokenizer": "openai-community/gpt2"}}, "megatron"]
    steps += [{"pack": {"after": "tokenization"}}, {"profiler": {"after": "length"}}]
    build({"steps": steps}, tmp_path / "in", tmp_path / "out")
    page = report(tmp_path / "out")
    assert [page.select_one(f"#{name}").text for name in ("read", "kept", "tokens")] == ["3", "0", "0"]
    assert page.select_one("#emptied b").text == "length" and not page.select("#caveats")
    assert len(page.select("[data-measure=text_len] .handle")) == 2
    assert "No document is left after length" in (tmp_path / "out/_publish/README.md").read_text()
    assert story(tmp_path / "out", "a.jsonl:2")["steps"]["length"]["removal"]["value"] == 1


def test_a_run_that_read_nothing(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.parquet").write_text("not Parquet")
    build(PLAIN, tmp_path / "in", tmp_path / "out")
    assert report(tmp_path / "out").select_one("#emptied b").text == "documents"
    assert story(tmp_path / "out", "a.parquet")["fate"] == "removed"


def test_the_figures_do_not_depend_on_shards(tmp_path):
    for name in "abc":
        write_texts(tmp_path / f"in/{name}.jsonl", [f"{n % 700}" * (n % 30) for n in range(ord(name) * 30)])
    pages = []
    for size in "64MB", "50KB":
        build(PLAIN, tmp_path / "in", tmp_path / size, shard_size=size)
        pages.append(report(tmp_path / size))
    assert len(list((tmp_path / "50KB/length").iterdir())) > 3
    for section in (
        "header",
        "#funnel",
        "#removals",
        "#duplicates",
        "#inputs",
        ".limit .plot",
        ".limit template",
    ):
        assert pages[0].select_one(section) == pages[1].select_one(section)
    groups = (
        ledger(tmp_path / "50KB", "ededup")
        .group_by(["kept_source", "kept_position"])
        .aggregate([([], "count_all")])
    )
    shown = [integer(cell.text) for cell in pages[1].select("[data-figure=copies]")]
    assert shown == sorted(groups["count_all"].to_pylist(), reverse=True)[:5]


def test_odd_values_and_a_dropped_measure(tmp_path):
    scores = [float("nan"), float("inf"), -float("inf"), None, 0.25, 0.75, -1e300]
    (tmp_path / "in").mkdir()
    pq.write_table(
        pa.table({"contents": [None, *"abcdef"], "Score": scores, "title": range(7)}),
        tmp_path / "in/a.parquet",
    )
    options = {"criteria_list": ["score BETWEEN 0 AND 0.5"], "columns_to_drop": ["Score"]}
    build({"steps": ["documents", {"filter": options}]}, tmp_path / "in", tmp_path / "out")
    assert report(tmp_path / "out").select_one("#kept").text == "1"
    found = [forecast for forecast, _ in Facts.of(Output.at(str(tmp_path / "out"))).limits["filter"]]
    assert [(f.histogram.kept.sum(), f.histogram.total, f.missing) for f in found] == [(1, 5, 2)] * 2
    assert why(tmp_path / "out", "a.parquet:2")["documents"][0]["steps"][1]["removal"]["value"] is None
    assert "Score is inf" in command("why", tmp_path / "out", "a.parquet:2").stdout


def test_thumbnails_even_if_some_images_are_out_of_reach(tmp_path):
    pictures = {"red.png": (400, 40), "blue.png": (300, 300), "gone.png": (20, 400)}
    names = [*pictures, "broken.png"]
    write_texts(tmp_path / "in/set/a.jsonl", [{"contents": name, "images": [name]} for name in names])
    for name, shape in pictures.items():
        Image.new("RGB", shape, "blue" if name == "blue.png" else "red").save(tmp_path / "in/set" / name)
    (tmp_path / "in/set/broken.png").write_text("no image")
    build({"steps": ["documents", "image_aspect_ratio_filter"]}, tmp_path / "in", tmp_path / "out")
    (tmp_path / "in/set/gone.png").unlink()
    page = report(tmp_path / "out")

    def shown(selector):
        (tag,) = page.select(f"{selector} img")
        image = Image.open(io.BytesIO(b64decode(tag["src"].removeprefix("data:image/jpeg;base64,"))))
        return image.size, [channel > 200 for channel in image.getpixel((5, 5))]

    assert shown("#removals") == ((160, 16), [True, False, False])
    assert shown("#kept-pictures") == ((160, 160), [False, False, True])
    assert {tag.text for tag in page.select(".unavailable")} == {
        "Cannot show gone.png",
        "Cannot show broken.png",
    }
    assert "From 0.05 to 10" in page.select_one("[data-measure=aspect_ratios]").text


@pytest.mark.slow
def test_both_commands_on_s3(code, bucket):
    report(code)
    local = {name: (code / name).read_bytes() for name in ("report.html", "_publish/README.md")}
    url = bucket.upload(code, "out")
    tables = [path.relative_to(code) for path in code.glob("_publish/**/*.parquet")]
    for name in *local, *tables, "_meta/report.json":
        bucket.delete(f"out/{name}")
    for pattern in "core.py", "alpha.bin@100", "pack@3", "bundel.js":
        assert why(url, pattern) == why(code, pattern)
    assert command("report", url).stdout.split() == [f"{url}/{name}" for name in local]
    assert bucket.get("out/_publish/README.md") == local["_publish/README.md"]
    there, here = (
        BeautifulSoup(each, "html.parser") for each in (bucket.get("out/report.html"), local["report.html"])
    )
    assert f" -o {url} " in there.select_one(".limit .command").text
    for part in "header", "#funnel", ".limit template", "#removals", "#duplicates", "#contents":
        assert there.select(part) == here.select(part)
