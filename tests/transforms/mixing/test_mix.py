"""`mix`, `sample` and `shuffle`, from two inputs to the files that a trainer reads."""

from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from dpk_assets import UsageError
from dpk_assets.recipe.loading import load_recipe
from tests.dpk_assets.explain.explain_kit import story, why
from tests.pipeline_kit import build, dataset, files_holding, ledger, rows
from tests.transforms.mixing.mixing_kit import mixing, token_files, write_prose

MIX = {"mix": {"weights": {"a": 0.7, "b": 0.3}, "tokens": 400_000}}
SHUFFLE = {"shuffle": {"seed": 1}}
END = 50256


def write_inputs(folder):
    write_prose(folder / "a/alpha.jsonl", 300, 200, lang=["en", "de", "fr", None])
    write_prose(folder / "a/secret.jsonl", 200, 200, lang=["en"])
    write_prose(folder / "b/beta.jsonl", 1500, 200)


@pytest.fixture
def folder(tmp_path):
    write_inputs(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("mix"))
    return folder, build(mixing(folder, MIX, SHUFFLE), None, folder / "out")


def tokens_by(table, key):
    found = Counter()
    for row in table.drop_columns("tokens").to_pylist():
        found[key(row)] += row["token_count"] + 1
    return found


def stream(output, split="train"):
    files = sorted((output / "export/shuffle").glob(f"{split}-*.bin"))
    return np.concatenate([np.fromfile(file, "<u2") for file in files])


def documents_in(ids):
    return [tuple(each[:-1]) for each in np.split(ids, np.flatnonzero(ids == END) + 1)[:-1]]


def test_shares_and_total_are_reached_and_the_rows_balance(built):
    folder, summary = built
    mixed, step = rows(folder / "out", "mix"), summary["mix"]
    taken = tokens_by(mixed, lambda row: row["dpk_source"][0])
    assert 279_980 <= taken["a"] <= 280_000 and 119_980 <= taken["b"] <= 120_000
    assert len(stream(folder / "out")) == taken.total()
    copies = Counter(zip(mixed["dpk_source"].to_pylist(), mixed["dpk_position"].to_pylist(), strict=True))
    assert {(source[0], count) for (source, _), count in copies.items()} == {("a", 2), ("a", 3), ("b", 1)}
    assert set(ledger(folder / "out", "mix")["reason"].to_pylist()) == {"over_budget"}
    assert step.rows_in + step.added == step.rows_out + step.removed and step.added and not summary.errors
    available = tokens_by(rows(folder / "out", "tokenization"), lambda row: row["dpk_source"][0])
    assert step.stats["notes"][0] == (
        f"a is 70.0% of {taken.total():,} tokens (asked: 70.0%), in {taken['a'] / available['a']:.2f} epochs"
    )


def test_the_shuffle_holds_each_copy_once_and_mixes_the_inputs_throughout(built):
    output = built[0] / "out"
    mixed, shuffled = rows(output, "mix"), documents_in(stream(output))
    assert Counter(shuffled) == Counter(map(tuple, mixed["tokens"].to_pylist()))
    of_b = {tuple(row["tokens"]) for row in mixed.to_pylist() if row["dpk_source"].startswith("b/")}
    fifths = np.array_split([document in of_b for document in shuffled], 5)
    assert all(0.22 < fifth.mean() < 0.38 for fifth in fifths)


@pytest.mark.parametrize("format", ["megatron", "parquet"])
def test_the_files_are_the_same_at_any_shard_size(built, tmp_path, format, monkeypatch):
    monkeypatch.setattr("transforms.tokens.shuffle.TOKENS_PER_BUCKET", 30_000)
    recipe = mixing(built[0], MIX, {"shuffle": {"format": format, "tokens_per_file": "150k"}})
    small = build(recipe, None, tmp_path / "small", shard_size="100kB")
    large = build(recipe, None, tmp_path / "large")
    assert small["mix"].shards_computed > 3 * large["mix"].shards_computed
    assert token_files(tmp_path / "small") == token_files(tmp_path / "large")
    assert len(token_files(tmp_path / "small")) == {"megatron": 6, "parquet": 3}[format]


def test_why_leads_from_an_offset_to_the_file_and_back(built):
    output = built[0] / "out"
    (file,) = (output / "export/shuffle").glob("*.bin")
    ids, tokens = stream(output), rows(output, "tokenization").to_pylist()
    for offset in (0, 123_456, len(ids) - 1):
        told = story(output, f"{file.name}@{offset}")
        (row,) = (
            r for r in tokens if (r["dpk_source"], r["dpk_position"]) == (told["source"], told["position"])
        )
        assert tuple(row["tokens"]) == documents_in(ids)[(ids[:offset] == END).sum()]
    place = story(output, "a/alpha.jsonl:1")["steps"]["shuffle"]["place"]
    assert ids[place["offset"] :][: place["tokens"]].tolist() == [*tokens[0]["tokens"], END]
    with pytest.raises(UsageError, match=f"has {len(ids):,} tokens"):
        why(output, f"{file.name}@{len(ids)}")


def test_why_names_the_documents_of_a_packed_sequence(folder):
    build(mixing(folder, MIX, {"shuffle": {"format": "parquet"}}), None, folder / "out")
    (file,) = (folder / "out/export/shuffle").iterdir()
    pieces = pq.read_table(file)["documents"][7].as_py()
    told = why(folder / "out", f"{file.name}@7", "--limit", 100)["documents"]
    assert {(t["source"], t["position"]) for t in told} == {
        (p["dpk_source"], p["dpk_position"]) for p in pieces
    }


def test_a_withdrawn_file_leaves_the_shuffle_and_the_update_equals_a_fresh_build(folder):
    recipe = mixing(folder, {"mix": {"weights": {"a": 7, "b": 3}, "tokens": "300k"}}, SHUFFLE)
    build(recipe, None, folder / "out")
    tokens = rows(folder / "out", "tokenization").to_pylist()
    secret = {tuple(row["tokens"]) for row in tokens if row["dpk_source"] == "a/secret.jsonl"}
    assert secret <= set(documents_in(stream(folder / "out")))
    before = token_files(folder / "out")
    (folder / "a/secret.jsonl").unlink()
    build(recipe, None, folder / "out")
    assert secret.isdisjoint(documents_in(stream(folder / "out")))
    assert files_holding(folder / "out", "secret.jsonl") == []
    assert before.keys().isdisjoint(token_files(folder / "out")), "Megatron would reuse its old index"
    build(recipe, None, folder / "fresh")
    assert token_files(folder / "out") == token_files(folder / "fresh")
    assert dataset(folder / "out") == dataset(folder / "fresh")


def test_a_column_is_carried_through_tokenization_to_weigh_by(folder):
    build(mixing(folder, {"mix": {"by": "lang", "weights": {"en": 7, "de": 6}}}), None, folder / "out")
    available = tokens_by(rows(folder / "out", "tokenization"), lambda row: row["lang"])
    taken = tokens_by(rows(folder / "out", "mix"), lambda row: row["lang"])
    assert taken.keys() == {"en", "de"} and taken["de"] == available["de"]
    assert 0 <= taken["de"] * 7 / 6 - taken["en"] < 20
    assert Counter(ledger(folder / "out", "mix")["reason"].to_pylist())["no_weight"] == 1500 + 150


def test_held_out_documents_are_neither_repeated_nor_trained_on(folder):
    split = {"split": {"validation": 0.05, "test": 0.05}}
    build(mixing(folder, MIX, SHUFFLE, before=[split]), None, folder / "out")
    tokens = rows(folder / "out", "tokenization").to_pylist()
    for name in ("validation", "test"):
        held = [tuple(row["tokens"]) for row in tokens if row["split"] == name]
        assert held and sorted(documents_in(stream(folder / "out", name))) == sorted(held)
        assert set(held).isdisjoint(documents_in(stream(folder / "out")))
        assert f"/{name}-00000-of-00001." in (folder / f"out/export/shuffle/{name}_data_path.txt").read_text()
    assert 399_960 <= len(stream(folder / "out")) <= 400_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"weights": {"a": 1, "bb": 1}},
            "`weights` names 'bb', but no such input leads here. Did you mean 'b'",
        ),
        ({"weights": {"a": 1}}, "`weights` lacks b"),
        ({"weights": {"a": 0, "b": 0}}, "at least one weight"),
        ({"weights": {"a": -1, "b": 2}}, "greater than or equal to 0"),
        ({"weights": {"*": 1}, "tokens": "lots"}, "such as 400000, 50M"),
    ],
)
def test_wrong_weights_are_refused_with_the_recipe(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        load_recipe(mixing(tmp_path, {"mix": options}))


@pytest.mark.parametrize("written", [2_500_000, "2.5M", "2,500,000", "2_500_000", "2500 k", "2.5e6", 2.5e6])
def test_a_budget_is_read_as_people_write_it(tmp_path, written):
    steps = load_recipe(mixing(tmp_path, {"mix": {"weights": {"*": 1}, "tokens": written}})).steps
    assert steps[-1].transform.tokens == 2_500_000


def test_a_budget_that_cannot_be_met_names_the_most_that_can(folder):
    def run(**options):
        return build(mixing(folder, {"mix": {"weights": {"a": 7, "b": 3}} | options}), None, folder / "out")

    with pytest.raises(
        UsageError, match=r"needs 700,000 tokens of 'a', which has [\d,]+: that is 6"
    ) as error:
        run(tokens="1M")
    most = str(error.value).split()[-2]
    assert "in 4.00 epochs" in run(tokens=most)["mix"].stats["notes"][0]
    with pytest.raises(UsageError, match="no document to train on has lang = 'es'"):
        run(by="lang", weights={"en": 1, "es": 1})


def test_a_sample_fits_its_budget_and_a_larger_fraction_holds_a_smaller(folder):
    steps = [{"sample": {"after": "tokenization", "as": name} | given} for name, given in {
        "budget": {"tokens": "50k"}, "tenth": {"fraction": 0.1}, "half": {"fraction": 0.5},
        "languages": {"fraction": 0.5, "by": "lang"},
    }.items()]  # fmt: skip
    build(mixing(folder, *steps), None, folder / "out")
    assert 49_980 <= tokens_by(rows(folder / "out", "budget"), lambda _: 0)[0] <= 50_000
    tenth, half = (
        tokens_by(rows(folder / "out", name), lambda row: (row["dpk_source"], row["dpk_position"])).keys()
        for name in ("tenth", "half")
    )
    assert tenth < half and 160 < len(tenth) < 240 and 930 < len(half) < 1070
    kept, every = (
        Counter(rows(folder / "out", n)["lang"].to_pylist()) for n in ("languages", "tokenization")
    )
    assert all(kept[lang] in (0, every[lang]) for lang in ("en", "de", "fr"))
    assert 0.4 < kept[None] / every[None] < 0.6


def test_why_does_not_count_a_file_as_kept_for_being_credited(tmp_path):
    credit = {name: ["MIT"] for name in ("license", "license_class", "license_evidence", "license_copyright")}
    write_prose(tmp_path / "a/alpha.jsonl", 20, 30, **credit)
    write_prose(tmp_path / "b/beta.jsonl", 3, 30)
    recipe = mixing(tmp_path, {"mix": {"weights": {"a": 0, "b": 1}}}, {"attribution": {"after": "a"}})
    build(recipe, None, tmp_path / "out")
    assert story(tmp_path / "out", "a/alpha.jsonl:1")["fate"] == "removed"
