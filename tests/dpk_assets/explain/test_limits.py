"""The limit control, driven in a browser. Each count is held against a run of the command beside it."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image

from dpk_assets.explain.report.limits import survey, tally
from tests.dpk_assets.explain.explain_kit import HOSTILE, TOKENIZER, module, write_texts
from tests.dpk_assets.explain.page_kit import Control, paste, show
from tests.pipeline_kit import build, ledger, rows, write_zip
from tests.transforms.text.fasttext_kit import LID_176

pytestmark = pytest.mark.slow
OUT = Path("out")
TOKENS = {"tokenization": {"tokenizer": TOKENIZER}}
WORDS = "the ferry of that harbour will be late and we have to wait with our bags by some old lamp".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "it's $here").mkdir()
    monkeypatch.chdir(tmp_path / "it's $here")


def run(*steps, **keywords):
    Path("my recipe.yaml").write_text(yaml.safe_dump({"steps": list(steps)}))
    build("my recipe.yaml", "in", "out", **keywords)


def prose(count):
    """Of many lengths, and some with hash signs, bullets or numbers."""
    draw = random.Random(0)

    def text():
        extra = draw.choice([[], [], ["#"] * draw.randrange(5), ["..."] * draw.randrange(5), ["17"] * 9])
        return " ".join(draw.choices(WORDS + extra, k=draw.randrange(10, 120))) + "."

    return [text() for _ in range(count)]


def tokens():
    return sum(rows(OUT, "tokenization")["token_count"].to_pylist())


def check(tab, step, selector, value, *, is_exact=True):
    """Moves a limit, runs its command, and returns the error that the page gave."""
    before = len(rows(OUT, step))
    control = Control(show(tab, OUT), f"[data-step={step}]{selector}")
    assert control.figure() == (before, 0)
    documents, error = control.type(value).figure()
    assert control.value == value
    paste(control.command)
    assert abs(len(rows(OUT, step)) - documents) <= error and bool(error) != is_exact
    assert len(rows(OUT, step)) != before, "the move must matter"
    return error


def write_code():
    def member(n):
        return module(f"m{n}", 3 + n % 7) + f"# {'word ' * n}\n" + "-- == --\n" * (90 if n % 5 == 0 else 0)

    write_zip("in/a.zip", {f"{n}.{'md' if n % 9 == 0 else 'py'}": member(n) for n in range(50)})
    write_zip("in/b.zip", {f"{n}.py": member(n) for n in range(50, 60)} | {"x.py": f"{HOSTILE} {'y' * 300}"})


def test_dragging_gives_the_count_of_a_real_run(tab):
    write_code()
    criteria = ["line_max <= 200", "alphanum_frac >= 0.25"]
    run("code2parquet", "code_quality", {"filter": {"criteria_list": criteria}}, TOKENS)
    control = Control(show(tab, OUT), "[data-measure=line_max]")
    assert (control.figure(), control.figure("amount")) == ((len(rows(OUT, "filter")), 0), (tokens(), 0))
    assert control.drag_to(100).value == 100
    assert max(control.examples("kept")) <= 100 < min(control.examples("removed"))

    control.type(1000)
    assert '</script><img src=x onerror="alert(1)">' in control.find(".samples").inner_text()
    assert tab.page.locator("img").count() == 0

    said = control.drag_to(100).figure(), control.figure("amount")
    path = f"{Path(sys.executable).parent}:$PATH"
    subprocess.run(["bash", "-c", f"PATH={path}; {control.command} --workers 1"], cwd="/", check=True)
    assert said == ((len(rows(OUT, "filter")), 0), (tokens(), 0))

    # What the step removed was never tokenized.
    control = Control(show(tab, OUT), "[data-measure=line_max]").type(280)
    (documents, error), (amount, amount_error) = control.figure(), control.figure("amount")
    paste(control.command)
    assert (documents, error) == (len(rows(OUT, "filter")), 0)
    assert 0 < abs(tokens() - amount) <= amount_error


def test_keys_and_a_finger_move_it_too(tab):
    write_texts(Path("in/a.jsonl"), ["x" * n for n in range(1, 100)])
    run("documents", {"text_length_filter": {"min_len": 10, "max_len": 60}})
    tab.page.set_viewport_size({"width": 360, "height": 700})
    control = Control(show(tab, OUT), "[data-option=max_len]")
    control.find("[role=slider]").focus()
    for key in "ArrowRight", "ArrowRight", "ArrowLeft":
        tab.page.keyboard.press(key)
    assert (control.value, control.figure()) == (61, (52, 0))
    tab.page.keyboard.press("Home")
    assert (control.value, control.figure()) == (10, (1, 0)), "the step refuses a maximum below its minimum"
    tab.page.touchscreen.tap(*control.place_of(40))
    assert (control.value, control.figure()) == (40, (31, 0))
    assert control.find("[data-figure=amount]").inner_text() == f"{sum(range(10, 41))} B of text"
    control.find(".reset").tap()
    assert control.command.endswith("--set text_length_filter.max_len=60")


@pytest.mark.parametrize(
    ("options", "measure", "values"),
    [
        ({"criteria_list": ["N < 20", "score >= 0.3"]}, "n", [30, 7]),
        ({"criteria_list": ["n <= 20 OR contents = 'it''s $(x) 20'", "-5 < n"]}, "n][data-side=max", [4, 33]),
        ({"criteria_list": ["score BETWEEN 0.3 AND 0.8 AND n <> 0.3"]}, "score][data-side=min", [0.7, 0.1]),
        (
            {"criteria_list": ["score > 0.7", "n < 5 OR n > 30"], "logical_operator": "OR"},
            "n][data-side=max",
            [15],
        ),
    ],
    ids=["strict", "with exceptions", "narrow floats", "any one suffices"],
)
def test_sql(tab, options, measure, values):
    Path("in").mkdir()
    table = {
        "contents": ["it's $(x) 20" if n % 4 == 0 else "text" for n in range(40)],
        "n": [None if n % 11 == 1 else n for n in range(40)],
        "score": pa.array([n % 10 / 10 for n in range(40)], pa.float32()),
    }
    pq.write_table(pa.table(table), "in/a.parquet")
    run("documents", {"filter": options})
    for value in values:
        check(tab, "filter", f"[data-measure={measure}]", value)


def test_code_rules_with_their_exemptions_and_earlier_settings(tab):
    write_code()
    steps = "code2parquet", {"proglang_select": {"allowed_languages": ["Python", "Markdown"]}}, "code_quality"
    run(*steps, "code_rules", options={"code_rules.max_line_length": 150})
    for option, value in ("max_line_length", 250), ("min_alpha_percent", 2), ("max_long_line_length", 80):
        check(tab, "code_rules", f"[data-option={option}]", value)


def test_rules_that_measure_for_themselves(tab):
    write_texts(Path("in/a.jsonl"), prose(120))
    run("documents", "gopher_quality_filter", "gopher_repetition_filter")
    # One option bounds both hashes and ellipses.
    for option, value in ("min_doc_words", 20), ("max_symbol_word_ratio", 0.15), ("min_doc_words", 70):
        check(tab, "gopher_quality_filter", f"[data-option={option}]", value)
    check(tab, "gopher_repetition_filter", "[data-measure=gopher_top_3_gram]", 0.04)


def test_a_sample_says_that_it_is_an_estimate(tab, monkeypatch):
    monkeypatch.setattr(survey, "MOST_REJUDGED", 150)
    write_texts(Path("in/a.jsonl"), prose(1500))
    run("documents", "gopher_quality_filter")
    assert check(tab, "gopher_quality_filter", "[data-option=min_doc_words]", 25, is_exact=False) < 60
    check(tab, "gopher_quality_filter", "[data-option=min_doc_words]", 60)


def test_many_values_are_rounded_and_counts_stay_exact(tab, monkeypatch):
    monkeypatch.setattr(tally, "MOST_CELLS", 150)
    Path("in").mkdir()
    scores = np.random.default_rng(0).uniform(0.1, 1, 2000).round(4)
    pq.write_table(pa.table({"contents": ["text"] * 2000, "score": scores}), "in/a.parquet")
    run("documents", {"filter": {"criteria_list": ["score > 0.4567"]}})
    assert Control(show(tab, OUT), "").type(0.7123).value == 0.71
    check(tab, "filter", "", 0.29)


def test_a_model_is_not_needed(tab):
    texts = [*prose(5), "Die Fähre hat heute wieder Verspätung.", "ok so", "hotel taxi", "ferry", "a b the"]
    write_texts(Path("in/a.jsonl"), texts)
    run("documents", {"lang_id": {"model_url": LID_176, "languages": ["en"], "language_threshold": 0.9}})
    check(tab, "lang_id", "", 0.1)


def test_near_duplicates_get_bounds(tab):
    texts = [module("a").replace("compute", "measure", edits) for edits in (0, 1, 2)]
    write_texts(Path("in/a.jsonl"), [*texts, module("b"), module("b").replace("compute", "measure", 3)])
    run("documents", "fdedup")
    assert Control(show(tab, OUT), "").type(0.5).value == 0.75, "what a lower limit would match is unknown"
    check(tab, "fdedup", "", 0.99, is_exact=False)


def test_rows_with_several_images(tab):
    widths = [[10], [30], [50], [70], [10, 50], [30, 90], [90, 90], []]
    write_texts(
        Path("in/a.jsonl"), [{"contents": "x", "images": [f"{w}.png" for w in row]} for row in widths]
    )
    for width in 10, 30, 50, 70, 90:
        Image.new("L", (width, 10)).save(f"in/{width}.png")
    run("documents", {"image_aspect_ratio_filter": {"min_ratio": 2, "max_ratio": 6, "as": "shape"}})
    check(tab, "shape", "[data-option=max_ratio]", 4)
    check(tab, "shape", "[data-option=max_ratio]", 8, is_exact=False)


def test_a_users_own_filter_is_not_run_by_the_report(tab):
    Path("own.py").write_text(
        "from pathlib import Path\n"
        "from dpk_assets import Filter, Threshold, Verdict\n"
        "class Few(Filter):\n"
        "    most: int = 5\n"
        "    def thresholds(self):\n"
        "        return [Threshold('n', maximum=self.most)]\n"
        "    def judge(self, batch, context):\n"
        "        Path('judged').touch()\n"
        "        n = batch['n'].to_numpy()\n"
        "        return Verdict((n > self.most) | (n % 2 == 1), measure='n', value=n)\n"
    )
    write_texts(Path("in/a.jsonl"), [{"contents": "x", "n": n} for n in range(20)])
    run("documents", "./own.py:Few")
    Path("judged").unlink()
    show(tab, OUT)
    assert not Path("judged").exists()
    check(tab, "few", "", 3)
    check(tab, "few", "", 12, is_exact=False)


def test_a_constant_column_and_missing_values(tab):
    write_texts(Path("in/a.jsonl"), [{"contents": "x", "n": 7, "m": n if n % 3 else None} for n in range(9)])
    run("documents", {"filter": {"criteria_list": ["n >= 7", "m < 100"]}})
    page = show(tab, OUT)
    constant, gappy = Control(page, "[data-measure=n]"), Control(page, "[data-measure=m]")
    assert "Every value is 7." in constant.find(".spread").inner_text()
    bar, line = constant.find("svg.kept path").bounding_box(), constant.find(".handle").bounding_box()
    assert bar["height"] > 100 and bar["width"] > 5 and bar["x"] > line["x"]
    assert "3 with no value" in gappy.find(".spread").inner_text() and len(ledger(OUT, "filter")) == 3
