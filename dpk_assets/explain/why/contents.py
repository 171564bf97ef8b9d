"""Finds documents by what they hold, one shard at a time."""

import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.why.chunks import chunks_in, document_of
from dpk_assets.explain.why.fates import Matches, matches_in
from dpk_assets.explain.why.members import has_merged
from dpk_assets.explain.why.queries import Query
from dpk_assets.explain.why.search import NOTHING, SEARCH_THREADS
from dpk_assets.explain.wording import shorten
from resources.graph.record import StepRecord
from resources.store.identity import Docs
from resources.store.manifest import Manifest
from resources.store.reader import AssetReader
from transforms.columns import CHUNK, IDENTITY, identity_of, is_list, is_text
from transforms.errors import UsageError

CONTEXT = 50
LONGEST_MATCH = 200
_URL_NAME = re.compile(r"(?i)(?:(?:page|source|target|doc|document)[_-]?)?ur[li]")


@dataclass(frozen=True)
class Quote:
    """The first match in a document, and the text around it."""

    step: str
    hidden: bool = False
    """Whether the match is in what a redaction step hides. Nothing is quoted then."""
    line: int | None = None
    before: str = ""
    match: str = ""
    after: str = ""


@dataclass(frozen=True)
class _Table:
    step: StepRecord
    columns: list[str]
    """A field of a struct is `column.field`."""
    shards: Collection[str]
    is_ledger: bool = False

    def of(self, rows: AssetReader) -> AssetReader:
        return rows.ledger() if self.is_ledger else rows


class ContentSearch:
    def __init__(self, output: Output, query: Query) -> None:
        self._output, self._query = output, query
        self._tables = [*(_text_tables if query.looks_in == "text" else _url_tables)(output)]

    def matches(self, limit: int) -> Matches:
        shards, found = sorted({shard for table in self._tables for shard in table.shards}), Matches(limit)
        # Arrow works outside the interpreter's lock.
        with ThreadPoolExecutor(SEARCH_THREADS) as pool:
            for some in pool.map(
                lambda shard: matches_in(self._output, shard, self._scan(shard), limit), shards
            ):
                found.add(some)
        return found

    def _scan(self, shard: str) -> Docs:
        hits = [NOTHING]
        for table in (table for table in self._tables if shard in table.shards):
            rows = table.of(self._output.stored_rows(table.step))
            for batch in rows.batches([*IDENTITY.names, *table.columns], [shard]):
                identity = identity_of(batch.schema)
                for strings, owners in _strings(batch.drop_columns(identity)):
                    matching = pc.match_substring_regex(strings, self._query.expression).fill_null(False)
                    if len(found := owners[matching.to_numpy(zero_copy_only=False)]):
                        hits.append(self._output.ranking.docs(batch.select(identity).take(found)))
        return np.unique(self._output.ranking.documents(np.concatenate(hits)))

    def quotes(self, docs: Collection[int]) -> dict[int, Quote]:
        """The match is sought anew in what may be shown: a cut before concealing could split a secret."""
        found: dict[int, Quote] = {}
        for table in self._tables:
            found |= self._quotes(table, self._output.rows(table.step), {*docs} - found.keys())
        for table in (table for table in self._tables if self._output.redactors_after(table.step)):
            hidden = self._quotes(table, self._output.stored_rows(table.step), {*docs} - found.keys())
            found |= dict.fromkeys(hidden, Quote(table.step.name, hidden=True))
        return found

    def _quotes(self, table: _Table, step_rows: AssetReader, docs: set[int]) -> dict[int, Quote]:
        rows, ranking = table.of(step_rows), self._output.ranking
        names = [name if name in rows.schema.names else name.rpartition(".")[0] for name in table.columns]
        wanted = [doc for doc in docs if ranking.shard_of(doc) in table.shards]
        if CHUNK in step_rows.schema.names:
            wanted = [
                chunk for some in chunks_in(self._output, table.step, wanted).values() for chunk in some
            ]
        found = sorted(rows.find(ranking, wanted, names).items(), reverse=True)
        quotes = ((chunk, self._quote(table.step, row.values)) for chunk, row in found)
        return {document_of(self._output, chunk): quote for chunk, quote in quotes if quote}

    def _quote(self, step: StepRecord, value: object) -> Quote | None:
        if isinstance(value, dict | list):
            quotes = (
                self._quote(step, item) for item in (value.values() if isinstance(value, dict) else value)
            )
            return next(filter(None, quotes), None)
        if not isinstance(value, str) or not (match := re.search(self._query.expression, value)):
            return None
        before, after = value[: match.start()], value[match.end() :]
        return Quote(
            step.name,
            line=before.count("\n") + 1 if self._query.looks_in == "text" else None,
            before=shorten(before.rpartition("\n")[2].lstrip()[::-1], CONTEXT)[::-1],
            match=shorten(" ".join(match[0].split()), LONGEST_MATCH),
            after=shorten(after.partition("\n")[0].rstrip(), CONTEXT),
        )


def _text_tables(output: Output) -> Iterator[_Table]:
    """The text as it was read, and wherever a step has rewritten it: users may have seen either."""
    names = dict.fromkeys(step.options["text_column"] for step in output.steps.values())
    for step in (step for step in output.steps.values() if step.gives_documents):
        rows = output.stored_rows(step)
        columns = [name for name in names if name in rows.schema.names]
        if not step.parents:
            # Conversations and questions have no text column until a later step makes one.
            others = [c.name for c in rows.schema if "string" in str(c.type) and c.name not in IDENTITY.names]
            yield _Table(step, columns or others, {*rows.shards})
        # In a merged document, a match would be put down to its first member.
        elif columns and not any(has_merged(output, earlier) for earlier in output.ancestors(step)):
            is_new = step.splits or any(name in step.adds for name in columns)
            yield _Table(step, columns, {s for s in rows.shards if is_new or _rewrote(rows.results[s])})


def _rewrote(result: Manifest) -> bool:
    return bool(result.stats.get("changed") or result.stats.get("spans_cut"))


def _url_tables(output: Output) -> list[_Table]:
    declared, tables = {step.options.get("url_column") for step in output.steps.values()}, []
    for step in output.source_steps.values():
        rows = output.stored_rows(step)
        columns = [c.name for c in rows.schema if c.name in declared or _URL_NAME.fullmatch(c.name)]
        for struct in (column for column in rows.schema if pa.types.is_struct(column.type)):
            columns += [
                f"{struct.name}.{field.name}" for field in struct.type if _URL_NAME.fullmatch(field.name)
            ]
        if columns:
            # A crawl's record that gave no document has its address as its title.
            skipped = _Table(step, ["title"], {*rows.ledger().shards}, is_ledger=True)
            tables += [_Table(step, columns, {*rows.shards}), skipped]
    if not tables and (names := output.stored_rows(output.source).schema.names):
        raise UsageError(f"The documents have no column 'url'. Their columns are {', '.join(names)}.")
    return tables


def _strings(table: pa.Table) -> Iterator[tuple[pa.Array, Docs]]:
    """All its strings, however deep they lie, with the row of each."""
    waiting = [(column.combine_chunks(), np.arange(len(table))) for column in table.columns]
    while waiting:
        values, rows = waiting.pop()
        if is_text(values.type):
            yield values, rows
        elif pa.types.is_struct(values.type):
            waiting += [(field, rows) for field in values.flatten()]
        elif is_list(values.type):
            waiting.append((values.flatten(), rows.repeat(values.value_lengths().fill_null(0).to_numpy())))
