"""An update shuffles and writes only what it bears on, and still equals a fresh build."""

import random
import shutil
from itertools import count

import pytest

from resources.shuffle.driver import Rounds
from resources.storage.local import LocalFolder
from tests.kills import Killed, killed_at
from tests.pipeline_kit import build, dataset, write_texts
from tests.transform_kit import ROOT

RECIPE = {"steps": ["documents", "ededup", "fdedup"]}


def words(start, length=60):
    return " ".join(f"w{number}" for number in range(start, start + length))


@pytest.fixture
def shuffled(monkeypatch):
    """For each index that is built, the key rows that join its rounds, and all that there are."""
    found, affected = [], Rounds.affected

    def recording(self, by):
        found.append(((keys := affected(self, by)).rows, self.keys.rows))
        return keys

    monkeypatch.setattr(Rounds, "affected", recording)
    return found


def assert_equals_a_fresh_build(folder, recipe=RECIPE):
    build(recipe, folder / "in", folder / "fresh")
    assert dataset(folder / "out") == dataset(folder / "fresh")
    shutil.rmtree(folder / "fresh")


@pytest.mark.parametrize("shards", [4, 12])
def test_one_more_document_costs_the_same_at_any_number_of_shards(tmp_path, monkeypatch, shuffled, shards):
    for shard in range(shards):
        write_texts(tmp_path / "in" / f"{shard:02}.jsonl", [words(1000 * shard + n) for n in (0, 0, 1, 500)])
    build(RECIPE, tmp_path / "in", tmp_path / "out")
    write_texts(tmp_path / "in" / "new.jsonl", [words(2)])
    written, publish = [], LocalFolder.publish
    monkeypatch.setattr(LocalFolder, "publish", lambda *a, **k: written.append(a[2]) or publish(*a, **k))

    assert build(RECIPE, tmp_path / "in", tmp_path / "out")["fdedup"].removed == shards + 1
    bands = shuffled[-1][1] // (3 * shards + 1)
    assert [rows for rows, _ in shuffled[-2:]] == [1, 3 * bands]
    assert {path.rpartition("/")[2][:2] for path in written if "/tmp/" not in path} == {
        "00", "ne", "_a", "ca", "fi",
    }  # fmt: skip
    assert len(written) < 70
    assert not any(step.shards_computed for step in build(RECIPE, tmp_path / "in", tmp_path / "out").steps)
    assert len(shuffled) == 4


def test_inputs_that_come_and_change_leave_what_a_fresh_build_would(tmp_path, monkeypatch, shuffled):
    monkeypatch.setattr("transforms.dedup._near_duplicates.CROWD", 3)
    monkeypatch.setattr("transforms.dedup._matching.FEW", 3)
    share = {f"{ROOT}/examples/other_kinds/share.py:Share": {"after": "documents"}}
    chance, recipe = random.Random(1), {"steps": [*RECIPE["steps"], share]}

    def write(name):
        starts = [100 * chance.randrange(5) + 4 * chance.randrange(5) for _ in range(chance.randrange(5))]
        write_texts(tmp_path / "in" / f"{name}.jsonl", [*map(words, starts), None])

    for name in "bdfhjl":
        write(name)
    build(recipe, tmp_path / "in", tmp_path / "out")
    for _ in range(8):
        write(chance.choice("abcdefgz"))
        build(recipe, tmp_path / "in", tmp_path / "out")
        assert_equals_a_fresh_build(tmp_path, recipe)
    assert sum(rows < every for rows, every in shuffled) >= 12


def test_copies_come_back_when_their_originals_leave_an_input(tmp_path, shuffled):
    recipe = {"steps": ["documents", "ededup", {"fdedup": {"after": "documents"}}]}
    write_texts(tmp_path / "in" / "b.jsonl", [words(0), words(101), words(200), words(300)])
    for texts, removed in ([words(0), words(100)], (1, 2)), ([None], (0, 0)):
        write_texts(tmp_path / "in" / "a.jsonl", texts)
        summary = build(recipe, tmp_path / "in", tmp_path / "out")
        assert (summary["ededup"].removed, summary["fdedup"].removed) == removed
    assert [rows / every for rows, every in shuffled[2:]] == [1 / 4, 2 / 4]


def test_an_update_killed_at_any_write_is_survived_whatever_comes_next(tmp_path):
    recipe = {"steps": ["documents", "fdedup"]}
    for name, starts in {"b": [4, 500], "c": [8, 504], "d": [900, 1000, 1100]}.items():
        write_texts(tmp_path / "in" / f"{name}.jsonl", map(words, starts))
    build(recipe, tmp_path / "in", tmp_path / "before")
    write_texts(tmp_path / "in" / "a.jsonl", [words(496)])
    build(recipe, tmp_path / "in", tmp_path / "fresh")

    for write in count():
        shutil.copytree(tmp_path / "before", tmp_path / "out")
        write_texts(tmp_path / "in" / "a.jsonl", [words(0)])
        # A copy has other stamps, and noting them would be most of the writes.
        build(recipe, tmp_path / "in", tmp_path / "out", until="documents")
        try:
            with killed_at(write, lambda path: "/decisions/" in path or "/ties/" in path):
                build(recipe, tmp_path / "in", tmp_path / "out")
            break
        except Killed:
            write_texts(tmp_path / "in" / "a.jsonl", [words(496)])
            build(recipe, tmp_path / "in", tmp_path / "out")
        assert dataset(tmp_path / "out") == dataset(tmp_path / "fresh")
        shutil.rmtree(tmp_path / "out")
    assert write > 10
