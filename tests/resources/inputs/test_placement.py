import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resources.inputs.placement import AUTOMATIC, place
from resources.storage import FileInfo
from resources.store.catalog import Catalog
from tests.pipeline_kit import build, write_texts
from transforms.source import Extent

MB = 1_000_000


def add(catalog, sizes, shard_size=64 * MB, max_parts=1000):
    place(
        catalog,
        "",
        {name: (FileInfo(size, ""), Extent(size, max_parts)) for name, size in sizes.items()},
        shard_size,
    )
    return {name: record.shards for name, record in catalog.inputs.items()}


def test_a_handful_of_inputs_get_shards_named_after_them():
    names = [
        "a/main.zip",
        "b/Main.zip",
        "flask-3.0.tar.gz",
        "my repo, [v2].zip",
        "中文.zip",
        "_x.zip",
        "nul.zip",
    ]
    assert list(add(Catalog(), dict.fromkeys(names, 1)).values()) == [
        ["main"], ["Main-2"], ["flask-3-0"], ["my-repo-v2"], ["input"], ["x"], ["nul-file"],
    ]  # fmt: skip


def test_a_large_input_is_split_where_its_format_allows():
    assert add(Catalog(), {"big.zip": 200 * MB}) == {"big.zip": ["big-0000", "big-0001", "big-0002"]}
    assert add(Catalog(), {"big.tar.gz": 200 * MB}, max_parts=1) == {"big.tar.gz": ["big"]}


def test_ten_thousand_small_inputs_are_packed():
    catalog = Catalog()
    add(catalog, {f"{number}.zip": 50_000 for number in range(10_000)})
    assert len(catalog.shards()) == 8


@given(
    st.lists(st.dictionaries(st.text(min_size=1, max_size=6), st.integers(0, 300), max_size=25), max_size=40)
)
def test_shards_are_few_lasting_and_safely_named_however_inputs_arrive(arrivals):
    catalog, before = Catalog(), {}
    for sizes in arrivals:
        new = {name: size * size * 2000 for name, size in sizes.items() if name not in catalog.inputs}
        after = add(catalog, new)
        assert before.items() <= after.items()
        before = after

    shards = catalog.shards()
    assert len(shards) <= sum(record.weight for record in catalog.inputs.values()) / (64 * MB) + 16
    assert len({shard.lower() for shard in shards}) == len(shards)
    assert all(re.fullmatch(r"[A-Za-z0-9][\w-]*", shard, re.ASCII) for shard in shards)


def test_inputs_that_come_one_by_one_are_packed_too():
    catalog = Catalog()
    for number in range(300):
        add(catalog, {f"{number}.zip": MB})
    assert len(catalog.shards()) <= 300 / 64 + 16


@pytest.mark.parametrize("name", ["test-suite", "my_dev2", "train", "2024.validation", "metadata"])
def test_no_shard_is_called_like_a_split(tmp_path, name):
    write_texts(tmp_path / "in" / f"{name}.jsonl", ["text"])
    build("documents", tmp_path / "in", tmp_path / "out")
    (shard,) = (tmp_path / "out" / "documents").iterdir()
    assert not {"test", "dev", "train", "validation", "metadata"} & set(re.split("[-._ 0-9]", shard.name))


@pytest.mark.parametrize(("gigabytes", "shard_megabytes"), [(10, 64), (128, 64), (129, 128), (1000, 512)])
def test_without_a_size_shards_grow_with_the_corpus(gigabytes, shard_megabytes):
    catalog = Catalog()
    add(catalog, {"all.jsonl": gigabytes * 1000 * MB}, AUTOMATIC, max_parts=10**6)
    assert len(catalog.shards()) == gigabytes * 1000 // shard_megabytes


@pytest.mark.parametrize("size", [MB // 10, 10_000 * MB], ids=["a few more", "so many that the size doubles"])
def test_new_inputs_leave_heavy_packs_alone(size):
    catalog = Catalog()
    before = add(catalog, {f"{number}.zip": 10 * MB for number in range(100)}, AUTOMATIC)
    after = add(catalog, {f"new{n}.zip": size if n < 20 else MB // 10 for n in range(40)}, AUTOMATIC)
    new = {shard for name in after.keys() - before.keys() for shard in after[name]}
    assert not new & {shard for shards in before.values() for shard in shards}
