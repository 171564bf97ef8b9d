"""On made-up vectors. A real model's are in tests/with_torch/test_text_encoder.py."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpk_assets.summary import BuildFailed
from tests.dpk_assets.explain.explain_kit import report, story
from tests.pipeline_kit import build, dataset, ledger, rows
from transforms.dedup import _cells
from transforms.errors import UsageError
from transforms.shared.embeddings import VECTOR, WINDOWS


def write(path, vectors, kind=VECTOR, **columns):
    path.parent.mkdir(exist_ok=True)
    lists = [
        None if vector is None else np.array(vector, kind.value_type.to_pandas_dtype()) for vector in vectors
    ]
    texts = [f"text {number} of {path.stem}" for number in range(len(vectors))]
    pq.write_table(pa.table({"contents": texts, "embeddings": pa.array(lists, kind), **columns}), path)


def run(folder, output="out", shard_size="64MB", **options):
    steps = ["documents", {"semantic_dedup": options}]
    return build({"steps": steps}, folder / "in", folder / output, shard_size=shard_size)


def removed(folder, output="out"):
    found = ledger(folder / output, "semantic_dedup")
    return dict(zip(found["dpk_position"].to_pylist(), found["kept_position"].to_pylist(), strict=True))


def at(degrees):
    return [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]


def cloud(count, subjects=20):
    """Subjects with chains of edits, whose cosines lie on both sides of 0.9."""
    random = np.random.default_rng(0)
    vectors = random.normal(size=(subjects, 48))[random.integers(subjects, size=count)] + random.normal(
        size=(count, 48)
    )
    for row in range(count // 3, count):
        vectors[row] = vectors[random.integers(row)] + random.normal(size=48) * random.uniform(0, 1)
    return random.permutation(vectors).astype(np.float16)


def test_it_removes_what_comparing_all_pairs_removes(tmp_path):
    write(tmp_path / "in/a.parquet", vectors := cloud(2000))
    run(tmp_path, cosine_similarity_threshold=0.9)
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    cosines, kept, expected = units @ units.T, [], {}
    for row in range(len(units)):
        if kept and cosines[row, kept].max() >= 0.9:
            expected[row] = kept[cosines[row, kept].argmax()]
        else:
            kept.append(row)
    found = removed(tmp_path)
    assert len(expected) > 500 and len(found.keys() ^ expected.keys()) <= 5
    assert not found.keys() & set(found.values())
    values = ledger(tmp_path / "out", "semantic_dedup")["value"].to_pylist()
    assert (
        values == pytest.approx([cosines[pair] for pair in found.items()], abs=1e-12) and min(values) >= 0.9
    )


def test_even_its_misses_are_the_same_for_any_shard_size_or_history(tmp_path):
    options = {"cosine_similarity_threshold": 0.9, "num_probes": 1}
    parts = dict(zip("cadb", np.split(cloud(1600, subjects=1600), 4), strict=True))
    for name, vectors in parts.items():
        write(tmp_path / f"in/{name}.parquet", vectors)
        if name != "c":
            run(tmp_path, "grown", "30KB", **options)
    (tmp_path / "in/a.parquet").unlink()
    assert not run(tmp_path, "grown", "30KB", **options).errors
    run(tmp_path, "fresh", **options)
    assert dataset(tmp_path / "grown") == dataset(tmp_path / "fresh")
    run(tmp_path, "thorough", **options | {"num_probes": 64})
    assert len(rows(tmp_path / "thorough", "semantic_dedup")) < len(
        rows(tmp_path / "fresh", "semantic_dedup")
    )


@pytest.mark.parametrize(("prefer", "expected"), [([], {1: 0}), ("stars desc", {0: 1, 2: 1})])
def test_a_removed_document_removes_no_other(tmp_path, prefer, expected):
    write(tmp_path / "in/a.parquet", [at(0), at(15), at(30)], stars=[1, 9, 1])
    run(tmp_path, prefer=prefer, cosine_similarity_threshold=0.95)
    assert removed(tmp_path) == expected


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.list_(pa.float32(), 2)])
def test_the_true_cosine_decides_and_not_the_rounded_one(tmp_path, kind):
    angle = np.degrees(np.arccos(0.95))
    write(tmp_path / "in/a.parquet", [at(0), at(angle + 1e-4), np.multiply(at(1e-4 - angle), 70)], kind)
    run(tmp_path, cosine_similarity_threshold=0.95)
    assert removed(tmp_path) == {2: 0}


def test_equal_vectors_reach_a_threshold_of_1(tmp_path):
    write(tmp_path / "in/a.parquet", [*cloud(30)] * 3)
    run(tmp_path, cosine_similarity_threshold=1)
    assert removed(tmp_path) == {row: row % 30 for row in range(30, 90)}


def test_long_texts_must_match_window_by_window(tmp_path):
    angles = [(40, -40), (80, -80), (-41, 41), (), None]
    windows = [each and [np.float16(at(angle)) for angle in each] for each in angles]
    write(tmp_path / "in/a.parquet", [at(0)] * 5, embeddings_windows=pa.array(windows, WINDOWS))
    run(tmp_path)
    assert removed(tmp_path) == {2: 0}


@pytest.mark.parametrize("others", [[], [at(0)]])
def test_documents_without_a_direction_stay(tmp_path, others):
    write(tmp_path / "in/a.parquet", [None, [], [0, 0], [np.nan, 1], [np.inf, 1]] * 2 + others)
    summary = run(tmp_path)
    assert (summary.errors, removed(tmp_path), summary.steps[1].stats["not_compared"]) == ([], {}, 10)


def test_vectors_of_two_models_are_refused(tmp_path):
    write(tmp_path / "in/a.parquet", [[1, 0]])
    write(tmp_path / "in/b.parquet", [[1, 0, 0]])
    for size in "64MB", 1:
        with pytest.raises(BuildFailed, match="2 numbers and some 3"):
            run(tmp_path, f"out-{size}", size)


@pytest.mark.parametrize("windows", [None, [np.float16(at(0))] * 9])
def test_more_than_a_worker_can_hold_is_refused(tmp_path, monkeypatch, windows):
    monkeypatch.setattr(_cells, "MOST_VALUES", 20)
    count = 2 if windows else 11
    write(tmp_path / "in/a.parquet", [at(0)] * count, embeddings_windows=pa.array([windows] * count, WINDOWS))
    with pytest.raises(BuildFailed, match="more than 10 embeddings"):
        run(tmp_path)


@pytest.mark.parametrize(("column", "message"), [("vector", "Put `text_encoder`"), ("contents", "not lists")])
def test_a_wrong_column_is_named_before_any_work(tmp_path, column, message):
    write(tmp_path / "in/a.parquet", [at(0)])
    with pytest.raises(UsageError, match=message):
        run(tmp_path, embeddings_column=column)


def test_why_and_the_report_name_the_survivor_and_the_similarity(tmp_path):
    write(tmp_path / "in/a.parquet", [at(0), at(90), at(10)])
    run(tmp_path)
    told = str(story(tmp_path / "out", "a.parquet:3")["steps"]["semantic_dedup"])
    assert "a.parquet:1" in told and "cosine_similarity" in told and "0.98" in told
    shown = report(tmp_path / "out").select_one("#duplicates").text
    assert "text 0 of a" in shown and "text 2 of a" in shown and "cosine_similarity = 0.98" in shown
