"""The tables that may be published: those that hold the finished dataset, and no removed document."""

from collections.abc import Iterator

import numpy as np

from dpk_assets.explain.output import Output
from resources.digests import digest
from resources.graph.record import StepRecord
from resources.store.layout import TEMPORARY
from resources.store.tables import TableWriter
from transforms.columns import IDENTITY

PUBLISH_FOLDER = "_publish"


def public_steps(output: Output) -> list[StepRecord]:
    """The finished text first. None while a step that could remove or rewrite a document has yet to run."""
    line = output.longest_line
    if not all(map(output.is_complete, line)):
        return []
    text = next(
        (s for s in reversed(line) if s.options["text_column"] in output.rows(s).schema.names), line[-1]
    )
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
    line = {step.name for step in output.longest_line} if public_steps(output) else set()
    return [
        step
        for step in output.steps.values()
        if step.transform == "attribution" and step.parent in line and output.is_complete(step)
    ]


def public_files(output: Output) -> Iterator[tuple[str, str, StepRecord, str]]:
    """Each file's path in the output and a digest of its public copy, with its step and shard."""
    last = output.results[output.longest_line[-1].name]
    for step in public_steps(output):
        for shard, manifest in output.results[step.name].items():
            made_from = digest([manifest.digest, last[shard].digest if step.gives_documents else ""])
            for path in manifest.files:
                if path.startswith(f"{step.name}/") and manifest.rows_out:
                    yield path, made_from, step, shard
    for step in credits(output):
        for shard, manifest in output.results[step.name].items():
            yield from ((path, manifest.digest, step, shard) for path in manifest.files)


def copy_public_file(output: Output, path: str, step: StepRecord, shard: str) -> None:
    last, folder, target = output.longest_line[-1], output.folder, f"{PUBLISH_FOLDER}/{path}"
    if not step.gives_documents or len({output.results[s.name][shard].rows_out for s in (step, last)}) == 1:
        return folder.copy(path, target, TEMPORARY)
    # A step after the text was dropped has removed some of these documents.
    kept = [output.ranking.docs(batch) for batch in output.rows(last).batches(IDENTITY.names, [shard])]
    rows, docs = output.rows(step), np.concatenate([np.empty(0, np.int64), *kept])
    with folder.staging(TEMPORARY) as staged:
        with TableWriter(staged, rows.schema) as file:
            for batch in rows.batches(rows.schema.names, [shard]):
                file.write(batch.filter(np.isin(output.ranking.docs(batch), docs)))
        folder.publish(staged, target)
    return None
