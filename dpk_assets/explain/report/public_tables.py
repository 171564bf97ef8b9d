"""The tables that may be published: those that hold the finished dataset, and no removed document."""

from collections.abc import Iterator
from posixpath import basename
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.columns import whole_shard
from resources.digests import digest
from resources.graph.record import StepRecord
from resources.store.identity import Docs
from resources.store.layout import TEMPORARY
from resources.store.tables import TableWriter
from transforms.columns import IDENTITY, PARENT_CHUNK, value_counts
from transforms.splits import SPLIT, split_column, splits_of

PUBLISH_FOLDER = "_publish"


class PublicFile(NamedTuple):
    path: str
    """Below that folder."""
    digest: str
    step: StepRecord
    shard: str
    split: str | None = None


def public_steps(output: Output) -> list[StepRecord]:
    """The finished text first. None while a step that could remove or rewrite a document has yet to run."""
    line = output.longest_line
    if not all(map(output.is_complete, line)):
        return []
    # Above a union, a table has the text of one branch only.
    whole = (step for step in reversed(line) if step.shape.origins.keys() == line[-1].shape.origins.keys())
    text = next((s for s in whole if s.options["text_column"] in output.rows(s).schema.names), line[-1])
    later = line[line.index(text) + 1 :]
    is_final = not any(m.removed for step in later for m in output.results[step.name].values())
    parents = {step.name for step in ([text, *later] if is_final else line[-1:])}
    derived = (
        step
        for step in output.steps.values()
        if step.parent in parents
        and not (step.gives_documents or step.is_export)
        and output.is_complete(step)
    )
    return [text, *later[-1:], *derived]


def credits(output: Output) -> list[StepRecord]:
    """The exports that must go with the tables: licence headers have been cut from the text."""
    line = (
        {step.name for step in output.ancestors(output.longest_line[-1])} if public_steps(output) else set()
    )
    return [
        step
        for step in output.steps.values()
        if step.transform == "attribution" and step.parent in line and output.is_complete(step)
    ]


def public_files(output: Output) -> Iterator[PublicFile]:
    last = output.longest_line[-1]
    for step in public_steps(output):
        for shard, manifest in output.results[step.name].items():
            final = output.results[last.name][shard].digest if step.gives_documents else ""
            made_from, path = digest([manifest.digest, final]), output.rows(step).path(shard)
            if step.gives_documents and split_column(output.rows(last).schema):
                for split in value_counts(splits_of(whole_shard(output.rows(last), [SPLIT], shard))):
                    yield PublicFile(f"{step.name}/{split}-{basename(path)}", made_from, step, shard, split)
            elif manifest.rows_out:
                paths = (path for path in manifest.files if path.startswith(f"{step.name}/"))
                yield from (PublicFile(path, made_from, step, shard) for path in paths)
    for step in credits(output):
        for shard, manifest in output.results[step.name].items():
            yield from (PublicFile(path, manifest.digest, step, shard) for path in manifest.files)


def copy_public_file(output: Output, file: PublicFile) -> None:
    folder, target, rows = output.folder, f"{PUBLISH_FOLDER}/{file.path}", output.rows(file.step)
    line = output.longest_line
    later = line[line.index(file.step) + 1 :] if file.step.gives_documents else []
    if not file.split and not any(output.results[step.name][file.shard].removed for step in later):
        return folder.copy(file.path, target, TEMPORARY)
    docs = _surviving(output, file, later)
    with folder.staging(TEMPORARY) as staged:
        with TableWriter(staged, rows.schema) as writer:
            for batch in rows.batches(rows.schema.names, [file.shard]):
                writer.write(batch.filter(np.isin(output.ranking.docs(batch), docs)))
        folder.publish(staged, target)
    return None


def _surviving(output: Output, file: PublicFile, later: list[StepRecord]) -> Docs:
    """The rows of the file's step that reach the end, in its split."""
    ranking, last = output.ranking, output.rows(output.longest_line[-1])
    table = whole_shard(last, [*IDENTITY.names, *[SPLIT] * bool(file.split)], file.shard)
    docs = ranking.docs(table.filter(pc.equal(splits_of(table), file.split)) if file.split else table)
    for rows in (output.rows(step) for step in reversed(later) if step.splits):
        has_parents = PARENT_CHUNK in rows.schema.names
        table = whole_shard(rows, [*IDENTITY.names, *[PARENT_CHUNK] * has_parents], file.shard)
        chunks = ranking.docs(table)
        parents = ranking.documents(chunks) + (
            table[PARENT_CHUNK].fill_null(0).to_numpy() if has_parents else 0
        )
        docs = parents[np.isin(chunks, docs)]
    return docs
