"""Compares `semantic_dedup` with brute force, on the embeddings of 20,000 real paragraphs.

Run it with the `embeddings` extra installed. The first run embeds the paragraphs, and keeps the vectors.
"""

import json
import random
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks import corpora, packages
from benchmarks.measure import measure_run, scratch
from benchmarks.report import Report, require
from transforms.corpus import DOC
from transforms.dedup import _cells
from transforms.dedup.semantic_dedup import SemanticDedup

PARAGRAPHS = {"doc-rfc-std": 16_000, "dict-foldoc": 2_000, "debian-handbook": 2_000}
"""Internet standards, which revise and quote each other; a dictionary; a handbook in 26 languages."""
LENGTHS = range(80, 241)
DEFAULTS = SemanticDedup()


def paragraphs() -> list[str]:
    """No two are equal."""
    chosen: list[str] = []
    for deb in packages.download_debs():
        if count := PARAGRAPHS.get(deb.name.partition("_")[0]):
            blocks = {" ".join(b.split()) for work in corpora._works(deb) for b in re.split(r"\n\s*\n", work)}
            chosen += random.Random(0).sample(sorted(b for b in blocks if len(b) in LENGTHS), count)
    return random.Random(0).sample(chosen, len(chosen))


def run(folder: Path, input: Path, step: object, *flags: str):
    (folder / "recipe.yaml").write_text(json.dumps({"steps": ["documents", step]}))
    return measure_run(folder / "recipe.yaml", input, folder / "out", "--workers=1", *flags)[0]


def embed(path: Path) -> None:
    with scratch() as folder:
        (folder / "in").mkdir()
        pl.DataFrame({"contents": paragraphs()}).write_parquet(folder / "in/paragraphs.parquet")
        print(run(folder, folder / "in", "text_encoder"), file=sys.stderr)
        table = pq.read_table(folder / "out/text_encoder").sort_by("dpk_position")
        path.mkdir()
        pq.write_table(table.drop_columns(["dpk_source", "dpk_position"]), path / "paragraphs.parquet")


def all_pairs(units: np.ndarray, threshold: float) -> np.ndarray:
    """(later, earlier), in order."""
    found = []
    for start in range(0, len(units), 1000):
        pairs = np.argwhere(units[start : start + 1000] @ units[: start + 1000].T >= threshold)
        pairs[:, 0] += start
        found.append(pairs[pairs[:, 0] > pairs[:, 1]])
    return np.concatenate(found)


def share_that_meet(vectors: np.ndarray, pairs: np.ndarray) -> float:
    """The pairs that the index compares: one looks into the other's cell."""
    keys = _cells.keys_of(vectors, np.arange(len(vectors)))
    centres = _cells.train(_cells.sample([keys], len(keys)).lazy())[_cells.POINT]
    placed = pl.concat(_cells.place([keys], _cells.matrix(centres), DEFAULTS.num_probes))
    looks = set(placed.select(DOC, _cells.CELL).iter_rows())
    home = dict(placed.filter(_cells.AT_HOME).select(DOC, _cells.CELL).iter_rows())
    return float(np.mean([(a, home[b]) in looks or (b, home[a]) in looks for a, b in pairs.tolist()]))


def against_brute_force(report: Report, _: int) -> None:
    input = corpora.cached("paragraph-embeddings", embed)
    table = pl.read_parquet(input / "paragraphs.parquet")
    windows = table["embeddings_windows"].list.len()
    require(not windows.max(), "a paragraph is longer than one window")
    is_read, vectors = windows.is_null().to_numpy(), _cells.matrix(table["embeddings"]).astype(np.float64)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    for threshold in DEFAULTS.cosine_similarity_threshold, 0.95, 0.9:
        pairs, expected = all_pairs(units, threshold), set()
        for later, earlier in pairs[is_read[pairs].all(1)].tolist():
            if earlier not in expected:
                expected.add(later)
        with scratch() as folder:
            step = {"semantic_dedup": {"cosine_similarity_threshold": threshold}}
            cost = run(folder, input, step, "--shard-size=4MB")
            ledger = pl.read_parquet(folder / "out/_removed/semantic_dedup/*.parquet")
        removed = dict(ledger["dpk_position", "kept_position"].iter_rows())
        wrong = sum(
            kept in removed or units[row] @ units[kept] < threshold or not is_read[[row, kept]].all()
            for row, kept in removed.items()
        )
        facts = {"unread": int((~is_read).sum()), "pairs": len(pairs), "brute_force_removes": len(expected)}
        report.add(f"threshold {threshold}", cost, len(table) - len(removed), **facts)
        report.at_least("% of the pairs that the index finds", 100 * share_that_meet(vectors, pairs), 99)
        report.at_least("% of brute force's removals", 100 * len(expected & {*removed}) / len(expected), 99)
        report.at_most("wrong removals", int(wrong), 0)


if __name__ == "__main__":
    sys.exit(Report("semantic_dedup").run({"20,000 paragraphs": against_brute_force}, 0))
