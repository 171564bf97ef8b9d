"""Finds the documents that a pattern names, and what to try when there are none."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.concealing import concealed
from dpk_assets.explain.output import Output
from dpk_assets.explain.wording import counted
from resources.store.identity import Docs
from resources.store.reader import AssetReader
from transforms.columns import IDENTITY, SOURCE, text_buffers
from transforms.errors import UsageError

NOTHING: Docs = np.empty(0, np.int64)
SEARCH_THREADS = 4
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
    pattern = _relative(output, typed)
    if record := re.fullmatch(r"(.+):([0-9]+)", pattern):
        if sources := _sources(output, record[1]):
            return _record(output, sources, int(record[2]))
        # A line of a file inside an archive: the file is the document.
        if not len((found := _by_path(output, pattern)).docs):
            found = _by_path(output, record[1])
    else:
        found = _by_path(output, pattern)
    return (
        found if len(found.docs) else Found(NOTHING, _suggestions(output, record[1] if record else pattern))
    )


def _relative(output: Output, pattern: str) -> str:
    """The shell completes a path from the working directory, but inputs are named from their folder."""
    folder, whole = (
        f"{output.record.inputs[output.source.origin].rstrip('/')}/",
        pattern if "://" in pattern else os.path.abspath(pattern),
    )
    if whole.startswith(folder):
        inside = whole.removeprefix(folder)
        # From within the input folder every pattern resolves into it, even one that names a member.
        leads_in = os.path.isabs(pattern) or not f"{os.getcwd()}/".startswith(folder)
        if leads_in or inside.startswith((*output.sources, *output.catalog.passed_over)):
            return inside
    return pattern.removeprefix("./")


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


def _files(output: Output) -> list[tuple[AssetReader, str]]:
    """Every document is in the source's table or in its ledger."""
    tables = output.rows(output.source), output.rows(output.source).ledger()
    return [(rows, shard) for rows in tables for shard in rows.shards]


def _by_path(output: Output, pattern: str) -> Found:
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
        found = [hit for hits in pool.map(scan, _files(output)) for hit in hits]
    docs = {name: np.sort(np.concatenate([NOTHING, *(d for n, d in found if n == name)])) for name in tests}
    if len(docs["whole"]) and (others := len(docs["part"]) - len(docs["whole"])) > 0:
        hint = f"It is also part of a longer name in {counted(others, 'path')}: '*{pattern}*' finds all."
        return Found(docs["whole"], [hint])
    return Found(next((some for some in docs.values() if len(some)), NOTHING), [])


def _sources(output: Output, pattern: str) -> list[str]:
    if pattern in output.ranking.rank_of_source:
        return [pattern]
    paths = pa.chunked_array([[f"/{source}/" for source in output.sources]], pa.string())
    for reading, test in _tests(pattern).items():
        if reading != "part" and (hits := np.flatnonzero(test(paths).to_numpy()).tolist()):
            return [output.sources[hit] for hit in hits]
    return []


def _record(output: Output, sources: list[str], line: int) -> Found:
    tables = output.rows(output.source), output.rows(output.source).ledger()
    wanted = [
        output.ranking.doc(source, line - 1)
        for source in sources
        if 0 < line < 1 << output.ranking.packing.position_bits
    ]
    # A malformed input has one ledger row, which stands for all its records.
    results = output.results[output.source.name].values()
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
    passed_over = [path for path in output.catalog.passed_over if pattern in path]
    hints = [f"{path} was passed over: {output.source.name} does not read it." for path in passed_over]
    hints += [f"Did you mean {name}?" for name in ([] if hints else _similar_names(output, pattern))]
    errors = [e for result in output.results[output.source.name].values() for e in result.errors.items()]
    unread = [f"It may be in {source}, which is malformed: {cause}" for source, cause in errors]
    general = f"A path is an input's, such as {output.sources[0]}, followed by a member's, if it has members."
    return [*hints[:MOST_SUGGESTIONS], *unread[:MOST_SUGGESTIONS]] or [general]


def _similar_names(output: Output, pattern: str) -> list[str]:
    """Comparing names is slow, so only those are compared that share a half with the pattern's last."""
    name = pattern.replace("\\", "/").rstrip("/").rpartition("/")[2].lower()
    halves = [half for half in (name[: len(name) // 2], name[len(name) // 2 :]) if len(half) > 1]
    names = dict.fromkeys(source.rpartition("/")[2] for source in output.sources[:MOST_NAMES_COMPARED])
    candidates: dict[str, dict[str, tuple[int, str]]] = {half: {} for half in halves}
    source = output.rows(output.source)
    for rows, shard in _files(output) if source.has_text("title") else ():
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
    return [_last_name(concealed(source, [members[n]])[0] or "") if n in members else n for n in similar]


def _last_name(title: str) -> str:
    return title.rpartition("/")[2][:200]
