"""Follows docs/your-own-transform.md."""

import os
import re
import shlex
import shutil

import pytest

from tests.pipeline_kit import build, dpk, ledger, rows
from tests.transform_kit import ROOT

EXAMPLE = ROOT / "examples" / "own_transform"
TUTORIAL = (ROOT / "docs" / "your-own-transform.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def ids(output, asset):
    return rows(output, asset)["id"].to_pylist()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "example")


def test_the_page_shows_the_files_as_they_are():
    files = [(EXAMPLE / name).read_text() for name in ("capitals.py", "boilerplate.py", "recipe.yaml")]
    assert blocks("python") + blocks("yaml") == files


@pytest.mark.slow
def test_the_commands_do_what_the_page_says(folder):
    first, why, stricter, alone = (shlex.split(line)[1:] for line in "".join(blocks("sh")).splitlines())

    def run(arguments):
        done = dpk(*arguments, cwd=folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(first)
    assert ids(folder / "out", "boilerplate") == ["bread", "tides", "empty"]
    removed = ledger(folder / "out", "boilerplate").select(["dpk_position", "reason", "measure", "value"])
    assert [tuple(row.values()) for row in removed.to_pylist()] == [(2, "boilerplate", "phrase_count", 3)]
    assert "phrase_count" in run(why)
    run(stricter)
    assert ids(folder / "out", "boilerplate") == ["bread", "empty"]
    run(alone)
    assert ids(folder / "alone", "boilerplate") == ["bread", "sale", "tides", "empty"]


def test_an_option_or_an_edit_redoes_only_what_it_affects(folder):
    def redone(**keywords):
        summary = build(folder / "recipe.yaml", folder / "data", folder / "out", **keywords)
        return [step.name for step in summary.steps if step.shards_computed]

    assert redone(options={"boilerplate.max_count": 0}) == ["documents", "capitals", "filter", "boilerplate"]
    assert redone() == ["boilerplate"]
    assert redone() == []
    code = folder / "capitals.py"
    code.write_text(code.read_text() + "# A comment changes no row.\n")
    assert redone() == ["capitals"]
    code.write_text(code.read_text().replace("isupper", "islower"))
    assert redone() == ["capitals", "filter", "boilerplate"]
    assert ids(folder / "out", "boilerplate") == ["sale", "empty"]


@pytest.mark.slow
def test_an_installed_package_offers_it_by_name(folder):
    # What installing a package with the page's entry point leaves on the import path.
    (entry_point,) = blocks("toml")
    installed = folder / "my_filters-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: my-filters\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text(
        entry_point.replace("project.entry-points.", "").replace('"', "")
    )
    environment = os.environ | {"PYTHONPATH": str(folder)}

    assert "boilerplate" in dpk("list", env=environment).stdout
    arguments = "run", "boilerplate", "-i", folder / "data", "-o", folder / "out"
    done = dpk(
        *arguments, "--set", "boilerplate.phrase=o", "--set", "boilerplate.max_count=5", env=environment
    )
    assert done.returncode == 0, done.stderr
    assert ids(folder / "out", "boilerplate") == ["sale", "prize", "empty"]
