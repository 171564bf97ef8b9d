"""Finds the documents that a pattern names, and what to try when there are none."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.concealing import concealed
from dpk_assets.explain.output import Output
from dpk_assets.explain.wording import counted
from resources.store.catalog import source_prefix
from resources.store.identity import Docs
from resources.store.manifest import Manifest
from resources.store.reader import AssetReader
from transforms.columns import IDENTITY, SOURCE, text_buffers
from transforms.errors import UsageError

NOTHING: Docs = np.empty(0, np.int64)
SEARCH_THREADS = 2
MOST_SUGGESTIONS = 5
MOST_NAMES_COMPARED = 2000
_GLOB_PART = re.compile(r"\*\*/|\*+|\?|\[!?[^]]+\]|.", re.DOTALL)

Test = Callable[[pa.ChunkedArray], pa.ChunkedArray]


@dataclass(frozen=True)
class Found:
    docs: Docs
    """In corpus order."""
    hints: list[str]


def search(output: Output, typed: str) -> Found:
    """A document's path is its input's, followed by its title if it has one."""
    pattern, origins = _relative(output, typed)
    if record := re.fullmatch(r"(.+):([0-9]+)", pattern):
        if sources := _sources(output, record[1], origins):
            return _record(output, sources, int(record[2]))
        # A line of a file inside an archive: the file is the document.
        if not len((found := _by_path(output, pattern, origins)).docs):
            found = _by_path(output, record[1], origins)
    else:
        found = _by_path(output, pattern, origins)
    return (
        found if len(found.docs) else Found(NOTHING, _suggestions(output, record[1] if record else pattern))
    )


def _relative(output: Output, pattern: str) -> tuple[str, list[str]]:
    """The shell completes a path from the working directory, but inputs are named from their folder.

    With it come the named inputs in which to look.
    """
    whole, readings = pattern if "://" in pattern else os.path.abspath(pattern), []
    for origin, location in output.record.inputs.items():
        if f"{whole}/".startswith(folder := f"{location.rstrip('/')}/"):
            inside = source_prefix(origin) + whole[len(folder) :]
            is_named = inside.startswith((*output.sources, *output.catalog.passed_over))
            # From within the input folder every pattern resolves into it, even one that names a member.
            if is_named or os.path.isabs(pattern) or not f"{os.getcwd()}/".startswith(folder):
                # Named inputs may share a folder, or lie within one another.
                is_known = is_named or any(source.startswith(inside) for source in output.sources)
                readings.append((is_known, len(folder), inside or "*", origin))
    if readings:
        return max(readings)[2], [max(readings)[3]]
    return pattern.removeprefix("./"), [*output.source_steps]


def _holding(texts: pa.ChunkedArray, part: str) -> pa.ChunkedArray:
    """Most batches hold no match, and one search of all their bytes is many times quicker to tell."""
    if part.encode() not in text_buffers(texts)[0].tobytes():
        return pa.chunked_array([np.zeros(len(texts), bool)])
    return pc.match_substring(texts, part)


def _tests(pattern: str) -> dict[str, Test]:
    """From the strictest reading to the loosest. A real name wins over a glob."""
    bounded = f"/{pattern.strip('/')}/"
    tests: dict[str, Test] = {
        "whole": lambda paths: _holding(paths, bounded),
        "part": lambda paths: _holding(paths, pattern),
    }
    if re.search(r"[*?[]", pattern):
        body = "".join(map(_glob_part, _GLOB_PART.findall(pattern.strip("/"))))
        # Without a leading wildcard, which changes nothing, the search can skip ahead.
        expression = "(?s)" + f"/{body}/".removeprefix("/.*")
        try:
            pc.match_substring_regex("", expression)
        except pa.ArrowInvalid:
            raise UsageError(f"'{pattern}' is not a valid glob: check its brackets.") from None
        tests["glob"] = lambda paths: pc.match_substring_regex(paths, expression)
    return tests


def _glob_part(part: str) -> str:
    if part.startswith("[") and len(part) > 1:
        members = re.sub(r"[\\^[]", r"\\\g<0>", part[1:-1].removeprefix("!"))
        return f"[{'^' if part[1] == '!' else ''}{members}]"
    if part == "**/":
        return "(.*/)?"
    return ".*" if part.startswith("*") else "." if part == "?" else f"\\x{{{ord(part):x}}}"


def _paths(rows: AssetReader, shard: str) -> Iterator[tuple[pa.Table, pa.ChunkedArray]]:
    """With a slash at each end, so that every name in a path lies between two."""
    names = [SOURCE, "title"] if rows.has_text("title") else [SOURCE]
    for batch in rows.batches([*IDENTITY.names, *names], [shard]):
        parts = [batch[name].cast(pa.string()) for name in names]
        yield batch, pc.binary_join_element_wise("", *parts, "", "/", null_handling="skip")


def _tables(output: Output, origins: Iterable[str]) -> list[AssetReader]:
    """Every document is in its source's table or ledger."""
    tables = (output.rows(output.source_steps[origin]) for origin in origins)
    return [rows for table in tables for rows in (table, table.ledger())]


def _files(output: Output, origins: Iterable[str]) -> list[tuple[AssetReader, str]]:
    return [(rows, shard) for rows in _tables(output, origins) for shard in rows.shards]


def _source_results(output: Output) -> list[Manifest]:
    return [result for step in output.source_steps.values() for result in output.results[step.name].values()]


def _by_path(output: Output, pattern: str, origins: list[str]) -> Found:
    tests = _tests(pattern)

    def scan(file: tuple[AssetReader, str]) -> list[tuple[str, Docs]]:
        hits = []
        for batch, paths in _paths(*file):
            near = batch.select(IDENTITY.names).append_column("path", paths)
            if "glob" not in tests:
                near = near.filter(tests["part"](paths))
            for reading, test in tests.items() if len(near) else ():
                hits.append(
                    (reading, output.ranking.docs(near.select(IDENTITY.names).filter(test(near["path"]))))
                )
        return hits

    # Arrow works outside the interpreter's lock.
    with ThreadPoolExecutor(SEARCH_THREADS) as pool:
        found = [hit for hits in pool.map(scan, _files(output, origins)) for hit in hits]
    docs = {name: np.sort(np.concatenate([NOTHING, *(d for n, d in found if n == name)])) for name in tests}
    if len(docs["whole"]) and (others := len(docs["part"]) - len(docs["whole"])) > 0:
        hint = f"It is also part of a longer name in {counted(others, 'path')}: '*{pattern}*' finds all."
        return Found(docs["whole"], [hint])
    return Found(next((some for some in docs.values() if len(some)), NOTHING), [])


def _sources(output: Output, pattern: str, origins: list[str]) -> list[str]:
    if pattern in output.ranking.rank_of_source:
        return [pattern]
    sources = [source for source in output.sources if output.catalog.inputs[source].origin in origins]
    paths = pa.chunked_array([[f"/{source}/" for source in sources]], pa.string())
    for reading, test in _tests(pattern).items():
        if reading != "part" and (hits := np.flatnonzero(test(paths).to_numpy()).tolist()):
            return [sources[hit] for hit in hits]
    return []


def _record(output: Output, sources: list[str], line: int) -> Found:
    tables = _tables(output, output.source_steps)
    wanted = [
        output.ranking.doc(source, line - 1)
        for source in sources
        if 0 < line < 1 << output.ranking.packing.position_bits
    ]
    # A malformed input has one ledger row, which stands for all its records.
    results = _source_results(output)
    malformed = {source for result in results for source in result.errors}
    malformed -= {source for result in results for source in result.partly_read}
    wanted += [output.ranking.doc(source, 0) for source in malformed.intersection(sources)]
    if docs := sorted(doc for rows in tables for doc in rows.find(output.ranking, wanted)):
        return Found(np.array(docs, np.int64), [])
    shards, last = set(output.catalog.inputs[sources[0]].shards), 0
    for rows in tables:
        for batch in rows.batches(IDENTITY.names, shards.intersection(rows.shards)):
            here = output.ranking.docs(batch)
            here = here[output.ranking.ranks(here) == output.ranking.rank_of_source[sources[0]]]
            last = max(last, int(output.ranking.positions(here).max(initial=-1)) + 1)
    span = f"Records count from 1, and the last of {sources[0]} is number {last:,}."
    return Found(NOTHING, [span if last else f"No record of {sources[0]} has been read."])


def _suggestions(output: Output, pattern: str) -> list[str]:
    hints = [
        f"{source_prefix(origin)}{path} was passed over: {step.name} does not read it."
        for origin, step in output.source_steps.items()
        for path in output.catalog.origin(origin).passed_over
        if pattern in source_prefix(origin) + path
    ]
    hints += [f"{path} was not read: {why}" for path, why in output.catalog.unread.items() if pattern in path]
    hints += [f"Did you mean {name}?" for name in ([] if hints else _similar_names(output, pattern))]
    general = f"A path is an input's, such as {output.sources[0]}, followed by a member's, if it has members."
    return [*hints[:MOST_SUGGESTIONS], *unread_inputs(output)] or [general]


def unread_inputs(output: Output) -> list[str]:
    errors = [e for result in _source_results(output) for e in result.errors.items()]
    return [f"It may be in {name}, which is malformed: {cause}" for name, cause in errors[:MOST_SUGGESTIONS]]


def _similar_names(output: Output, pattern: str) -> list[str]:
    """Comparing names is slow, so only those are compared that share a half with the pattern's last."""
    name = pattern.replace("\\", "/").rstrip("/").rpartition("/")[2].lower()
    halves = [half for half in (name[: len(name) // 2], name[len(name) // 2 :]) if len(half) > 1]
    names = dict.fromkeys(source.rpartition("/")[2] for source in output.sources[:MOST_NAMES_COMPARED])
    candidates: dict[str, dict[str, tuple[int, str]]] = {half: {} for half in halves}
    titled_origins = (
        name for name, step in output.source_steps.items() if output.rows(step).has_text("title")
    )
    for rows, shard in _files(output, titled_origins):
        for batch in rows.batches([*IDENTITY.names, "title"], [shard]):
            lowered = pc.ascii_lower(batch["title"])
            for half, found in candidates.items():
                if room := MOST_NAMES_COMPARED - len(found):
                    near = batch.filter(_holding(lowered, half)).slice(0, room)
                    titled = zip(output.ranking.docs(near).tolist(), near["title"].to_pylist(), strict=True)
                    found |= {_last_name(title): (doc, title) for doc, title in titled}
    members = {name: member for found in candidates.values() for name, member in found.items()}
    spelt = {known.lower(): known for known in [*names, *members]}
    similar = [spelt[close] for close in get_close_matches(name[:200], spelt, n=3, cutoff=0.75)]

    def shown(doc: int, title: str) -> str:
        return _last_name(concealed(output.rows(output.source_step(doc)), [(doc, title)])[0] or "")

    return [shown(*members[name]) if name in members else name for name in similar]


def _last_name(title: str) -> str:
    return title.rpartition("/")[2][:200]
