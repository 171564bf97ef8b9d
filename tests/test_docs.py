"""The manual's commands, code and links. The two tutorials have tests of their own."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from dpk_assets import reference
from dpk_assets.cli import dpk
from dpk_assets.cli.flags import PipelineFlags
from dpk_assets.recipe.loading import load_recipe
from dpk_assets.recipe.options import parse_yaml
from tests.dagster_kit import PROGRAMS
from tests.pipeline_kit import build, rows, write_zip
from tests.resources.runtimes.runtime_kit import prose
from tests.transform_kit import ROOT
from tests.transforms.text.fasttext_kit import LID_176
from tests.transforms.web.crawl_kit import article

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def blocks(page, language=r"\w*"):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for label, text in found if re.fullmatch(language, label)]


def commands(page):
    lines = "".join(blocks(page)).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("dpk ") and "RECIPE" not in line]


def runs():
    pages = [page for page in PAGES if page.name not in ("tutorial.md", "your-own-transform.md")]
    return sorted({line for page in pages for line in commands(page) if line.startswith("dpk run")})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The inputs that the pages speak of."""
    write_zip(tmp_path / "repos" / "repo.zip", {"main.py": "import os\n\nprint(os.getcwd())\n"})
    records = {
        "corpus": json.dumps({"text": prose(1)[0]}),
        "released": '{"text": "An earlier release."}',
        "pages": '{"url": "https://example.org/", "contents": "A page."}',
        "benchmarks": '{"question": "How many rolls did the baker sell in April and May together?"}',
        "documents": '{"size": 1}',
        "chats": '{"prompt": "What is 2+2?", "completion": "4"}',
        "prompts": '{"question": "What is 2+2?", "answer": 4}',
    }
    for name, record in records.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "rows.jsonl").write_text(record)
    (tmp_path / "crawl").mkdir()
    (tmp_path / "crawl/a.warc").write_bytes(article(0))
    (tmp_path / "blocked.txt").write_text("example.com")
    (tmp_path / "notes.yaml").write_text(blocks("docs/recipes.md", "yaml")[0])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_reference_is_current():
    assert (ROOT / "docs" / "transforms.md").read_text() == reference.markdown(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def flags_of(command):
    arguments = dpk.commands["run"].make_context("run", shlex.split(command, comments=True)[2:]).params
    return PipelineFlags(**{name: arguments[name] for name in PipelineFlags.__annotations__})


def run_with_a_local_model(flags):
    steps = [step.name for step in flags.bind().steps if step.reference.name == "lang_id"]
    model = {f"{name}.model_url": LID_176 for name in steps}
    return build(flags.recipe, flags.inputs, flags.output, options=flags.options | model)


def test_the_readmes_mix_has_code_and_web_pages_in_their_shares(folder):
    write_zip(folder / "repos/docs.zip", {f"{number}.md": text for number, text in enumerate(prose(60))})
    (folder / "crawl/a.warc").write_bytes(b"".join(map(article, range(20))))
    (command,) = (line for line in commands("README.md") if line.startswith("dpk run mix"))
    flags = flags_of(command)
    assert not run_with_a_local_model(flags).errors
    tokens = Counter()
    for row in rows(flags.output, "mix").to_pylist():
        tokens[row["dpk_source"].partition("/")[0]] += row["token_count"] + 1
    assert tokens["code"] / tokens.total() == pytest.approx(0.3, abs=0.02) and tokens["web"]
    (file,) = Path(flags.output, "export/shuffle").glob("train-*.bin")
    assert file.stat().st_size == 2 * tokens.total()


def test_the_sample_mix_runs(folder):
    recipe = parse_yaml(blocks("docs/mixes.md", "yaml")[0])
    summary = build(recipe, None, "out", options={"web_lang_id.model_url": LID_176})
    assert (summary["union"].rows_out, summary.errors) == (2, [])


@pytest.mark.parametrize("command", runs())
def test_each_run_is_a_valid_call_and_local_ones_work(folder, command):
    flags = flags_of(command)
    flags.bind()
    # Clusters, the vision models and other tokenizers' markers have suites of their own.
    if not flags.runtime and flags.recipe != "image_text" and "Qwen" not in command:
        summary = run_with_a_local_model(flags)
        assert (summary.steps[0].rows_out, summary.errors) == (1, [])


@pytest.mark.parametrize("recipe", ["code", "web", "sft"])
def test_the_readme_says_where_the_results_are(folder, recipe):
    flags = next(flags for flags in map(flags_of, commands("README.md")) if flags.recipe == recipe)
    run_with_a_local_model(flags)
    (row,) = re.findall(rf"^\| \[`{recipe}`.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    results = re.findall(r"`(\S+/)`", row)
    assert results and all(any(Path(result).iterdir()) for result in results)


@pytest.mark.parametrize("page", ["code-recipe", "web-recipe", "language-recipe", "mixes"])
def test_each_flag_in_a_table_suits_the_pages_first_command(folder, page):
    path = ROOT / "docs" / f"{page}.md"
    additions = re.findall(r"^\|.*\| `(--set .*?)`", path.read_text(), re.MULTILINE)
    assert additions
    for addition in additions:
        flags_of(f"{commands(path)[0]} {addition}").bind()


@pytest.mark.parametrize("page", ["docs/recipes.md", "docs/training.md"])
def test_the_sample_recipes_run(folder, page):
    recipe = parse_yaml(blocks(page, "yaml")[0])
    build(recipe, "corpus", "out", options={"text_column": "text"})
    assert len(rows("out", "tokenization")) == 1


@pytest.mark.slow
def test_the_first_commands_and_the_python_call(folder):
    script = "".join(blocks("README.md", "sh") + blocks("docs/recipes.md", "sh"))
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    told = subprocess.check_output(["bash", "-ec", script], env=environment, text=True)
    assert "repo.zip" in told and (folder / "out" / "report.html").exists()
    assert load_recipe("mine.yaml").name == "code"

    write_zip(folder / "repos" / "more.zip", {"main.py": "print('more')\n"})
    (folder / "script.py").write_text(blocks("docs/recipes.md", "python")[0])
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "2 []\n"
