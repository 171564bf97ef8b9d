"""Outputs of each older format migrate, however often the run that does it is killed.

`format-2.txz` holds the project `numbered` of the first release, after a run of commit ec022fa.
"""

import shutil
import tarfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from tests.dpk_assets.explain.explain_kit import story
from tests.kills import Killed, killed_at
from tests.pipeline_kit import build, write_zip
from tests.released.test_released import comparable, ids


@pytest.fixture(params=["c0634e3.tar.xz", "format-2.txz"], ids=["format 1", "format 2"])
def old_output(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(request.param)) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "numbered")


def test_it_is_explained_after_a_kill_at_any_write_of_the_migration(old_output):
    shutil.move("out", "released")
    for write in count():
        shutil.copytree("released", "out")
        with pytest.raises(Killed), killed_at(write):
            build("recipe.yaml", "in", "out")
        assert story("out", "lamp.py")["fate"] == "kept"
        if Path("out/_meta/format.json").read_text() != Path("released/_meta/format.json").read_text():
            break
        shutil.rmtree("out")
    assert write >= 3


def test_runs_that_are_killed_ever_later_end_in_a_fresh_build_with_the_same_ids(old_output):
    before, kills = ids(), iter([1, 2, 3, 4, 5, 20, 40, 80, 160, 320, 640])
    write_zip("in/0.zip", {"first.py": "print('this one sorts first')"})
    while True:
        with suppress(Killed), killed_at(next(kills)):
            build("recipe.yaml", "in", "out")
            break
    build("recipe.yaml", "in", "fresh")
    assert comparable("out") == comparable("fresh")
    assert before.items() < ids().items()
    assert not list(Path("out").rglob("group_digests/*"))
