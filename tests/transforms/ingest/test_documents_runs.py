"""The source, and the recipes that start with it, through the whole engine."""

import gzip
import random

import pyarrow.parquet as pq
import pytest

from dpk_assets import UsageError
from tests.pipeline_kit import build, dataset, dpk, ledger, rows
from tests.transform_kit import conformance
from tests.transforms.ingest.documents_kit import jsonl
from tests.transforms.text.fasttext_kit import LID_176


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def test_shard_size_changes_no_row_and_no_ledger_row(folder, tmp_path):
    lines = [jsonl({"contents": f"text {number}"}) for number in range(3000)]
    lines[1500], lines[1501], lines[-1] = b"oops\n", b"\n", jsonl({"contents": "last", "late": [1]})
    (folder / "a.jsonl").write_bytes(b"".join(lines))
    (folder / "cut.jsonl.gz").write_bytes(gzip.compress(b"".join(lines))[:-100])
    (folder / "metadata.json").write_text("{}")
    whole = build("documents", folder, tmp_path / "whole")
    split = build("documents", folder, tmp_path / "split", shard_size=10_000)
    assert split["documents"].shards_computed > whole["documents"].shards_computed
    assert dataset(tmp_path / "split") == dataset(tmp_path / "whole")
    assert ledger(tmp_path / "split", "documents").select([0, 1, 5]).to_pydict() == {
        "dpk_source": ["a.jsonl", "cut.jsonl.gz"],
        "dpk_position": [1500, 0],
        "reason": ["bad_json", "malformed_input"],
    }
    assert [error.source for error in split.errors] == ["cut.jsonl.gz"]
    assert "metadata.json" in split["documents"].stats["passed_over"]
    last = {"contents": "last", "late": [1], "dpk_source": "a.jsonl", "dpk_position": 2999}
    assert rows(tmp_path / "split", "documents").to_pylist()[-1] == last


def test_a_conflict_between_parts_names_the_line(folder, tmp_path):
    (folder / "a.jsonl").write_bytes(jsonl(*[{"contents": "a", "n": 1}] * 999, {"contents": "a", "n": "one"}))
    with pytest.raises(
        UsageError, match=r"'n' holds an integer in a.jsonl, line 1, but text in a.jsonl, line 1000"
    ):
        build("documents", folder, tmp_path / "out", shard_size=5000)


def test_our_own_output_is_an_input(folder, tmp_path):
    (folder / "a.jsonl").write_bytes(b"\n" + jsonl({"contents": "a", "meta": {}}))
    build("documents", folder, tmp_path / "first")
    assert not build("noop", tmp_path / "first", tmp_path / "second").errors
    (row,) = rows(tmp_path / "second", "noop").to_pylist()
    assert (row["contents"], row["dpk_position"]) == ("a", 0)
    assert row["dpk_source"].startswith("documents/")


@pytest.mark.slow
def test_filter_runs_alone_on_a_data_prep_kit_folder(tmp_path):
    case = conformance("data-prep-kit/filter")
    criteria = "[docq_total_words > 100 AND docq_total_words < 200, ibmkenlm_docq_perplex_score < 230]"
    done = dpk(
        *("run", "filter", "-i", case / "input/upstream", "-o", tmp_path),
        *("--set", f"filter.criteria_list={criteria}", "--set", "filter.columns_to_drop=[extra, cluster]"),
    )
    assert done.returncode == 0, done.stderr
    found = rows(tmp_path, "filter").drop_columns(["dpk_source", "dpk_position"])
    assert found.to_pylist() == pq.read_table(case / "expected/and/test1.parquet").to_pylist()


PROSE = {
    "en": "The river rises in the hills and runs through woods, past old mills and quiet towns, before it "
    "reaches the sea. Farmers have long drawn water from it, and children still swim there in summer. "
    "When heavy rain falls in autumn, the lower meadows flood within a single night, so nobody builds there.",
    "fi": "Joki saa alkunsa kukkuloilta ja virtaa metsien halki vanhojen myllyjen sekä hiljaisten kaupunkien "
    "ohitse ennen kuin se laskee mereen. Maanviljelijät ovat kauan ottaneet siitä vettä, ja lapset uivat "
    "siellä edelleen kesäisin. Kun syksyllä sataa rankasti, alavat niityt tulvivat yhdessä yössä, joten "
    "kukaan ei rakenna sinne taloa eikä pidä siellä karjaa talven yli.",
    "zh": "这条河发源于山间，流经树林、古老的磨坊和安静的小镇，最后汇入大海。农民们很早就从河里取水，"
    "孩子们夏天仍然在那里游泳。秋天下大雨的时候，低处的草地一夜之间就会被淹没，所以没有人在那里盖房子，"
    "也没有人在那里过冬。",
}


def test_the_language_recipe_keeps_prose_in_any_language(folder, tmp_path):
    nouns = ["river", "hill", "mill", "town", "farmer", "water", "child", "summer", "rain", "night", "house"]
    keywords = " ".join(random.Random(0).choices(nouns, k=80))
    junk = [
        PROSE["en"],
        PROSE["en"] + " Really.",
        "Too short.",
        "Buy the best and the cheapest!\n" * 20,
        keywords,
        None,
    ]
    (folder / "a.jsonl").write_bytes(jsonl(*({"text": text} for text in [*PROSE.values(), *junk])))
    options = {"lang_id.model_url": LID_176}
    summary = build("language", folder, tmp_path / "out", options=options)
    assert not summary.errors
    assert rows(tmp_path / "out", "filter")["lang"].to_pylist() == list(PROSE)
    removed = {
        step: ledger(tmp_path / "out", step)["dpk_position"].to_pylist()
        for step in ("ededup", "fdedup", "rules")
    }
    assert removed == {"ededup": [3], "fdedup": [4], "rules": [5, 6, 7, 8]}
    assert summary["tokenization"].rows_out == 3


def test_a_text_column_named_for_the_source_alone_points_to_the_recipes(folder, tmp_path):
    (folder / "a.jsonl").write_bytes(jsonl({"text": "one"}))
    with pytest.raises(UsageError, match=r"Step 'ededup'.*no column 'contents'.*The recipe's `text_column`"):
        build("ededup", folder, tmp_path / "out", options={"documents.text_column": "text"})
