"""Where a document lies in token files and packed sequences, and which document lies at such a place."""

import re
import struct
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dpk_assets.explain.output import Output
from dpk_assets.explain.why import shuffled
from dpk_assets.explain.why.members import Share, shares
from dpk_assets.explain.wording import counted
from resources.graph.record import StepRecord
from resources.kinds.bundles import BUNDLES_FILE, Bundles
from resources.store.layout import export_folder, rows_path
from resources.store.reader import Row
from transforms.columns import CHUNK, IDENTITY, POSITION, SOURCE
from transforms.errors import UsageError, did_you_mean

# The start of a Megatron .idx file, of which only the number of sequences is needed. Their lengths follow.
_INDEX_HEADER = struct.Struct("<18xQ8x")
_PLACE = re.compile(r"(.+)@([0-9]+)|(.+\.bin):([0-9]+)")


@dataclass(frozen=True)
class Place:
    file: str
    """Relative to the output. For an export of the whole corpus, its folder."""
    row: int | None = None
    """In a Parquet file, from 0."""
    last_row: int | None = None
    """The last packed sequence that holds some of the document."""
    offset: int | None = None
    """Of the document's first token, in a token file or in the sequence `row`."""
    tokens: int | None = None
    """With the end-of-document token."""


@dataclass(frozen=True)
class Sighting:
    """What a place holds of one document."""

    file: str
    row: int | None = None
    offset: int | None = None
    tokens: int | None = None
    document_offset: int | None = None
    """How many of the document's tokens come before `offset`."""


def places(output: Output, step: StepRecord, rows: Mapping[int, tuple[int, Row]]) -> dict[int, Place]:
    """Where a step that gives no documents put these, given the document and parent's row that hold each."""
    own = shares(output, step, {head for head, _ in rows.values()})
    if shuffled.shuffled_files(output, step):
        return _shuffled_places(
            output, step, {doc: own.get(doc, Share(head)) for doc, (head, _) in rows.items()}
        )
    by_shard: defaultdict[str, dict[int, Share]] = defaultdict(dict)
    for doc, (head, row) in rows.items():
        by_shard[row.shard][doc] = own.get(doc, Share(head))
    found, stretches = {}, _stretches(output, step)
    for shard, here in by_shard.items():
        if shard in stretches:
            file, lengths = stretches[shard].file, _lengths(output, stretches[shard].file)
            for doc, (_, start, end) in here.items():
                number = stretches[shard].first + rows[doc][1].number
                tokens = min(end, int(lengths[number])) - start
                found[doc] = Place(file, offset=int(lengths[:number].sum()) + start, tokens=tokens)
        elif _is_packed(output, step):
            found |= _packed(output, step, shard, here)
        elif step.is_export and not stretches:
            elsewhere = next(iter(output.results[step.name].values())).folder
            found |= dict.fromkeys(here, Place(f"{elsewhere or export_folder(step.name)}/"))
    return found


def _shuffled_places(output: Output, step: StepRecord, docs: Mapping[int, Share]) -> dict[int, Place]:
    heads = dict(shuffled.find(output, step, {share.head for share in docs.values()}))
    found, width = {}, step.options["sequence_length"]
    for doc, (head, start, end) in docs.items():
        if head in heads:
            file, first, length = heads[head]
            offset, tokens = first + start, min(end, length) - start
            if file.endswith(".bin"):
                found[doc] = Place(file, offset=offset, tokens=tokens)
            else:
                last_row = (offset + max(tokens, 1) - 1) // width
                found[doc] = Place(file, offset // width, last_row, offset % width, tokens)
    return found


def _in_shuffled(output: Output, step: StepRecord, file: str, number: int) -> dict[int, Sighting]:
    """`number` counts the tokens of a token file, and the sequences of a table."""
    order, is_table = shuffled.order_of(output, step, file), not file.endswith(".bin")
    width, noun = (step.options["sequence_length"], "row") if is_table else (1, "token")
    start, end = number * width, min((number + 1) * width, int(order.edges[-1]))
    if start >= end:
        size = counted(-(-int(order.edges[-1]) // width), noun)
        raise UsageError(f"{file} has {size}, counted from 0, and so no {noun} {number}.")
    found = {}
    for at in range(int(np.searchsorted(order.edges, start, "right")) - 1, np.searchsorted(order.edges, end)):
        first, last = max(start, int(order.edges[at])), min(end, int(order.edges[at + 1]))
        row, offset = (number, first - start) if is_table else (None, first)
        found[int(order.docs[at])] = Sighting(file, row, offset, last - first, first - int(order.edges[at]))
    return found


@dataclass(frozen=True)
class _Stretch:
    """A shard's sequences in a token file."""

    file: str
    first: int
    count: int


def _stretches(output: Output, step: StepRecord) -> dict[str, _Stretch]:
    """By shard, for those that are up to date in a token file."""
    if not step.is_export or shuffled.shuffled_files(output, step):
        return {}
    results, folder = output.results[step.name], export_folder(step.name)
    # A shard that has a pair of its own.
    found = {
        shard: _Stretch(path, 0, manifest.rows_in)
        for shard, manifest in results.items()
        for path in manifest.files
        if path.endswith(".bin") and f"{path[:-4]}.idx" in manifest.files
    }
    bundles = output.store.load(f"{folder}/{BUNDLES_FILE}", Bundles)
    present = output.folder.list(folder).keys()
    for name, members in bundles.root.items() if bundles else ():
        if not present >= {f"{folder}/{name}.bin", f"{folder}/{name}.idx"}:
            continue
        first = 0
        for member in members:
            if member.shard in results and results[member.shard].digest == member.digest:
                found[member.shard] = _Stretch(f"{folder}/{name}.bin", first, member.rows)
            first += member.rows
    return found


def _lengths(output: Output, token_file: str) -> NDArray[np.int64]:
    with output.folder.open(f"{token_file.removesuffix('.bin')}.idx") as file:
        (sequences,) = _INDEX_HEADER.unpack(file.read(_INDEX_HEADER.size))
        return np.frombuffer(file.read(4 * sequences), "<i4").astype(np.int64)


def _is_packed(output: Output, step: StepRecord) -> bool:
    return not step.gives_documents and "documents" in output.rows(step).schema.names


def _packed(output: Output, step: StepRecord, shard: str, docs: Mapping[int, Share]) -> dict[int, Place]:
    column = pa.concat_tables(output.rows(step).batches(["documents"], [shard]))["documents"].combine_chunks()
    pieces, sequences = pa.Table.from_struct_array(column.flatten()), pc.list_parent_indices(column)
    owners, found = output.ranking.docs(pieces), {}
    for doc, share in docs.items():
        first, end = np.searchsorted(owners, [share.head, share.head + 1]).tolist()
        begins = pieces["document_offset"][first:end].to_numpy()
        stop = min(share.end, int(begins[-1]) + pieces["length"][end - 1].as_py())
        opening, closing = np.searchsorted(begins, [share.start, max(share.start, stop - 1)], "right") - 1
        found[doc] = Place(
            rows_path(step.name, shard),
            row=sequences[first + opening].as_py(),
            last_row=sequences[first + closing].as_py(),
            offset=pieces["start"][first + opening].as_py() + share.start - int(begins[opening]),
            tokens=stop - share.start,
        )
    return found


def looks_like_place(pattern: str) -> bool:
    return bool(_PLACE.fullmatch(pattern))


def sightings(output: Output, pattern: str) -> dict[int, Sighting]:
    """The documents at `FILE.bin@TOKEN`, `STEP/FILE.parquet@ROW` or `STEP@ROW`."""
    match = _PLACE.fullmatch(pattern)
    assert match
    name, number = (match[1] or match[3]).rstrip("/"), int(match[2] or match[4])
    targets = _targets(output)
    named = [t for t in targets if f"/{name}".endswith(f"/{t}")]
    named = [max(named, key=len)] if named else [t for t in targets if t.endswith(f"/{name}")]
    if not named:
        hint = did_you_mean(name, targets, "files") if len(targets) < 10 else ""
        raise UsageError(f"The output has no up-to-date token file, table or step '{name}'. {hint}".strip())
    if len(named) > 1:
        raise UsageError(f"'{name}' may be {' or '.join(named)}. Name one of them.")
    step, shards = targets[named[0]]
    if step.is_export and not shards:
        return _by_member(output, step, _in_shuffled(output, step, named[0], number))
    if step.is_export:
        return _by_member(output, step, _at_token(output, step, named[0], shards, number))
    left = number
    for shard in shards:
        if left < (rows := output.results[step.name][shard].rows_out):
            seen = _at_row(output, step, shard, left)
            return seen if step.gives_documents else _by_member(output, step, seen)
        left -= rows
    raise UsageError(
        f"{named[0]} has {counted(number - left, 'row')}, counted from 0, and so no row {number}."
    )


def _by_member(output: Output, step: StepRecord, seen: dict[int, Sighting]) -> dict[int, Sighting]:
    """A merged document's tokens are those of its members."""
    members, found = shares(output, step, seen), {}
    for head, whole in seen.items():
        first, offset = whole.document_offset or 0, whole.offset or 0
        own = {doc: share for doc, share in members.items() if share.head == head} or {head: Share(head)}
        for doc, share in own.items():
            start, end = max(first, share.start), min(first + (whole.tokens or 0), share.end)
            if start < end:
                found[doc] = replace(
                    whole,
                    offset=offset + start - first,
                    tokens=end - start,
                    document_offset=start - share.start,
                )
    return found


def _targets(output: Output) -> dict[str, tuple[StepRecord, list[str]]]:
    targets: dict[str, tuple[StepRecord, list[str]]] = {}
    for step in output.steps.values():
        # In the order in which readers of the whole folder take its files.
        shards = sorted(output.rows(step).shards, key=lambda shard: f"{shard}.parquet")
        if step.is_export:
            targets |= {file: (step, []) for file in shuffled.shuffled_files(output, step)}
            for shard, stretch in _stretches(output, step).items():
                targets.setdefault(stretch.file, (step, []))[1].append(shard)
                targets[f"{export_folder(step.name)}/{shard}.bin"] = step, [shard]
        elif step.gives_documents or _is_packed(output, step):
            targets |= {rows_path(step.name, shard): (step, [shard]) for shard in shards}
            if output.is_complete(step):
                targets[step.name] = step, shards
    return targets


def _at_token(
    output: Output, step: StepRecord, name: str, shards: list[str], offset: int
) -> dict[int, Sighting]:
    """`name` is a token file, or else `SHARD.bin`, which stands for that shard's stretch of one."""
    stretches = _stretches(output, step)
    stretch = stretches[shards[0]]
    edges = np.append(0, _lengths(output, stretch.file).cumsum())
    start, end = map(
        int, edges[[0, -1] if name == stretch.file else [stretch.first, stretch.first + stretch.count]]
    )
    if offset >= end - start:
        raise UsageError(
            f"{name} has {counted(end - start, 'token')}, counted from 0, and so no token {offset}. "
            "Offsets count tokens, not bytes."
        )
    number = int(np.searchsorted(edges, start + offset, "right")) - 1
    for shard in shards:
        if 0 <= (within := number - stretches[shard].first) < stretches[shard].count:
            row = output.rows(output.steps[step.parent or ""]).at(shard, within, IDENTITY.names)
            seen = Sighting(stretch.file, None, start + offset, 1, start + offset - int(edges[number]))
            return {_doc(output, row): seen}
    raise UsageError(f"That part of {name} is out of date. `dpk run` brings it up to date.")


def _doc(output: Output, row: Mapping[str, Any]) -> int:
    return output.ranking.doc(row[SOURCE], row[POSITION], row.get(CHUNK))


def _at_row(output: Output, step: StepRecord, shard: str, number: int) -> dict[int, Sighting]:
    file, rows = rows_path(step.name, shard), output.rows(step)
    if step.gives_documents:
        row = rows.at(shard, number, IDENTITY.names)
        return {_doc(output, row): Sighting(file, number)}
    return {
        _doc(output, piece): Sighting(file, number, piece["start"], piece["length"], piece["document_offset"])
        for piece in rows.at(shard, number, ["documents"])["documents"]
    }
