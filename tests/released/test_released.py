"""What a release stored opens whole in this version. `write.py` says how each archive was made."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from dpk_assets.explain.report.publishing import CARD
from tests.dpk_assets.explain.explain_kit import report, story, why
from tests.pipeline_kit import build, dataset, files_holding, ledger, rows, write_zip
from tests.transforms.text.fasttext_kit import LID_176

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
TOKENIZER = {"tokenization.tokenizer": "../tokenizer"}
OPTIONS = {
    "numbered": {},
    "code": TOKENIZER,
    "language": TOKENIZER | {"lang_id.model_url": LID_176},
    "rl": {"chat_prompts.tokenizer": "../tokenizer"},
    "data_juicer": {},
    "own_kinds": {},
}
BUILT_IN = ("code", "language", "rl")


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name.partition(".")[0])
def enter(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return lambda project: monkeypatch.chdir(tmp_path / project)


def comparable(output):
    """Less what may follow from an output's history: integer ids, and how tokens fall into sequences."""
    found = {name: value for name, value in dataset(output).items() if name != "pack"}
    for name in found:
        for row in found[name] if not name.startswith("export/") else ():
            row.pop("id", None)
    return found


def ids():
    return {(row["dpk_source"], row["dpk_position"]): row["id"] for row in rows("out", "doc_id").to_pylist()}


@pytest.mark.parametrize("project", OPTIONS)
def test_it_is_explained_before_any_run(enter, project):
    enter(project)
    stored = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    steps = [step["name"] for step in json.loads(stored[Path("out/_meta/pipeline.json")])["steps"]]
    removed = {step: len(ledger("out", step)) for step in steps if Path("out/_removed", step).exists()}

    answer = why("out", "*", "--limit", 100)
    assert answer["warnings"] == []
    assert answer["matches"] == len(rows("out", steps[0])) + removed[steps[0]]
    assert sum(tally["documents"] for tally in answer["removed"]) == sum(removed.values()) > 0
    assert {told["fate"] for told in answer["documents"]} == {"kept", "removed"}
    assert stored == {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    page = report(Path("out"))
    assert not page.select("#caveats")
    assert page.select_one("#removed").text == str(sum(removed.values()))
    assert why("out", "*", "--limit", 100) == answer
    for shown in ("report.html", CARD):
        assert "released-projects" not in Path("out", shown).read_text()


def test_explaining_works_out_no_fingerprint_with_todays_code(enter, monkeypatch):
    enter("numbered")
    monkeypatch.setattr("resources.store.catalog.digest", lambda _: "of another form")
    monkeypatch.setattr("resources.graph.step.digest", lambda _: "of another form")
    assert story("out", "lamp.py")["fate"] == "kept"


def test_its_tokens_lead_back_to_their_documents(enter):
    enter("numbered")
    place = story("out", "lamp.py")["steps"]["megatron"]["place"]
    assert story("out", f"{place['file']}@{place['offset']}")["title"] == "lamp.py"


@pytest.mark.parametrize(
    ("project", "recipe"), [*((p, "recipe.yaml") for p in OPTIONS), *((p, p) for p in BUILT_IN)]
)
def test_an_update_equals_a_fresh_build(enter, project, recipe):
    enter(project)
    updated, fresh = (build(recipe, "in", output, options=OPTIONS[project]) for output in ("out", "fresh"))
    assert comparable("out") == comparable("fresh")
    assert updated.errors == fresh.errors
    assert not any(
        step.shards_computed for step in build(recipe, "in", "out", options=OPTIONS[project]).steps
    )
    assert why("out", "*")["warnings"] == []


@pytest.mark.parametrize("manifests", ["kept", "lost"])
def test_ids_stay_and_a_withdrawn_input_goes(enter, manifests):
    enter("numbered")
    before = ids()
    assert "README.md" in files_holding("out", "marmalade")
    if manifests == "lost":
        shutil.rmtree("out/_meta/manifests")
    Path("in/private.zip").unlink()
    write_zip("in/0.zip", {"first.py": "print('this one sorts first')"})

    assert build("recipe.yaml", "in", "out").withdrawn == ["private.zip"]
    after = ids()
    assert after.pop(("0.zip", 0)) not in before.values()
    assert after == {document: id for document, id in before.items() if document[0] != "private.zip"}
    assert files_holding("out", "marmalade") == []
    assert not list(Path("out").rglob("private*")) and not list(Path("out").rglob("test-suite*"))
    build("recipe.yaml", "in", "fresh")
    assert comparable("out") == comparable("fresh")


def test_an_edited_card_moves_with_its_edits(enter):
    enter("numbered")
    Path("in/private.zip").unlink()
    build("recipe.yaml", "in", "out")
    shutil.copytree("out", "anew", ignore=shutil.ignore_patterns("_publish"))
    report(Path("anew"))

    (_, header, body), (_, new_header, new_body) = (
        Path(o, CARD).read_text().split("---\n", 2) for o in ("out", "anew")
    )
    assert yaml.safe_load(header) == yaml.safe_load(new_header) | {"license": "mit"}
    assert body.split() == [*new_body.split(), "##", "Contact", "Write", "in."]
    assert not Path("out/README.md").exists()
