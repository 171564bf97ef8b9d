"""Follows docs/tutorial.md, from its first command to its last."""

import re
import runpy
import shlex
import subprocess
import sys

import datasets
import pytest
import torch

from dpk_assets.cli import dpk
from tests.pipeline_kit import rows
from tests.transform_kit import ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()
LONG_LINES = "pygments/lexers/scripting.py"


def run(command, monkeypatch):
    """In this process where it can be, which saves the imports."""
    program, *arguments = shlex.split(command)
    if program == "dpk":
        workers = ["--workers", "1"] * (arguments[0] == "run")
        with pytest.raises(SystemExit) as ending:
            dpk.main(arguments + workers)
        assert not ending.value.code, command
    elif program == "python":
        monkeypatch.setattr(sys, "argv", arguments)
        runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
    else:
        subprocess.run([program, *arguments], check=True)


@pytest.fixture
def one_thread():
    """A model this small keeps further threads waiting, on cores that other tests need."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.slow
def test_the_tutorial_does_what_it_says(tmp_path, monkeypatch, capfd, one_thread):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    told = {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE):
        if language == "yaml":
            (tmp_path / "my_code.yaml").write_text(block)
        elif language == "python":
            exec(block, {})
        elif language == "sh":
            for command in block.splitlines():
                run(command, monkeypatch)
                told[command] = "".join(capfd.readouterr())
                # Half the packages show the same in less time.
                for name in ("pip", "pydantic", "rich"):
                    (tmp_path / f"repos/{name}.zip").unlink(missing_ok=True)

    def answer(words):
        (text,) = (text for command, text in told.items() if words in command)
        return text

    assert len(rows("out.trial", "code2parquet")) < 250 < len(rows("out", "code2parquet"))
    assert "removed by rules: line_max" in answer("dpk why")
    redone = dict(re.findall(r"^ (\w+) .* (\d)/3 ", answer("--set"), re.MULTILINE))
    assert (redone["code_quality"], redone["rules"], redone["tokenization"]) == ("0", "3", "1")
    assert LONG_LINES in answer("dpk diff").partition(" added, from pygments.zip")[2]

    results = re.findall(r"^\| `(out/.*?)`", PAGE, re.MULTILINE)
    assert results and all((tmp_path / path).exists() for path in results)
    published = datasets.load_dataset("out/export/publish")
    assert LONG_LINES in [*published["train"]["repo_path"], *published["validation"]["repo_path"]]
    before, _, after = re.search(r"validation loss: (.*)", answer("train.py"))[1].split()
    assert float(after) < float(before) - 1
