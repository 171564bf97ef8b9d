from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field
from xxhash import xxh3_64_intdigest

from transforms.base import Context, Filter, Verdict
from transforms.columns import Values, is_text
from transforms.errors import UsageError
from transforms.screening import _domains
from transforms.screening._urls import Url, listed_domain, listed_url, listed_words
from transforms.side import SideInput, side_inputs
from transforms.side_files import SideFile, SideFiles


class UrlFilter(Filter):
    """Removes pages whose URL is on your lists. None is built in, and without one every page stays.

    A list is a text file, which may be compressed, or a folder of them: an entry on each line, and `#` before
    a comment. Case never matters.
    """

    domains: SideInput = []
    """Lists of domains or hosts. Each covers the hosts below it. Reasons: `domain`, `subdomain`."""
    urls: SideInput = []
    """Lists of whole URLs, compared without scheme, `www` and fragment. Reason: `url`."""
    banned_words: SideInput = []
    """Lists of words of which one in the URL is enough. Reason: `hard_blacklisted`."""
    soft_banned_words: SideInput = []
    """Lists of words of which it takes several. Reason: `soft_blacklisted`."""
    soft_word_threshold: int = Field(2, ge=1)
    """How many different ones it takes."""
    banned_subwords: SideInput = []
    """Lists of what may not occur inside a word of the URL. Reason: `blacklisted_subword`."""
    url_column: str = "url"
    """The column that holds the URL. A row without one stays."""

    @property
    def _has_lists(self) -> bool:
        return any(side_inputs(self).values())

    def needs(self) -> list[str]:
        return [self.url_column] if self._has_lists else []

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        for name in self.needs():
            kind = schema.field(name).type
            if not is_text(kind.value_type if pa.types.is_dictionary(kind) else kind) and kind != pa.null():
                raise UsageError(f"the column '{name}' holds {kind}, not URLs. Set `url_column`.")

    def state(self) -> Mapping[str, str]:
        return {_domains.DISTRIBUTION: version(_domains.DISTRIBUTION)} if self.domains else {}

    def prepare(self, files: SideFiles) -> Mapping[str, Values]:
        notes: list[str] = []

        def entries(option: str, read: Callable[[str], str | None]) -> Iterator[str]:
            for file in files[option]:
                yield from _entries(file, option, read, notes)

        def phrases(option: str) -> list[str]:
            """`free-spins` stands for those two words, and for `freespins`."""
            return sorted({form for e in entries(option, listed_words) for form in (e, e.replace(" ", ""))})

        hard, soft = phrases("banned_words"), phrases("soft_banned_words")
        return {
            "domains": _sorted_hashes(entries("domains", listed_domain)),
            "urls": _sorted_hashes(entries("urls", listed_url)),
            "hard": _sorted_hashes(hard),
            "soft": _sorted_hashes(soft),
            "subwords": pa.array(phrases("banned_subwords"), pa.large_string()),
            "phrase_lengths": pa.array(sorted({phrase.count(" ") + 1 for phrase in hard + soft}), pa.int64()),
            "notes": notes,
        }

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        if not self._has_lists:
            return Verdict()
        for note in self.prepared["notes"].to_pylist():
            context.note(note)
        urls = batch[self.url_column].to_pylist()
        reasons, details = zip(
            *((url and self._objection(Url.of(url))) or (None, None) for url in urls), strict=True
        )
        reason = pa.array(reasons, pa.string())
        return Verdict(remove=reason.is_valid(), reason=reason, detail=pa.array(details, pa.string()))

    def _objection(self, url: Url) -> tuple[str, str] | None:
        if self.domains and (listed := self._listed("domains", names := [*url.domains()])):
            return "domain" if listed[0] == names[0] else "subdomain", f"{listed[0]} is listed"
        if self.urls and self._listed("urls", [url.whole]):
            return "url", "the URL is listed"
        words = url.words()
        phrases = [" ".join(words[i : i + n]) for n in self._lengths for i in range(len(words) - n + 1)]
        if self.banned_words and (listed := self._listed("hard", phrases)):
            return "hard_blacklisted", f"the URL holds '{listed[0]}'"
        if self.soft_banned_words:
            distinct = dict.fromkeys(phrase.replace(" ", "") for phrase in self._listed("soft", phrases))
            if len(distinct) >= self.soft_word_threshold:
                return "soft_blacklisted", f"the URL holds {', '.join(map(repr, distinct))}"
        if self.banned_subwords and (listed := self._subwords.find_matches_as_strings(" ".join(words))):
            return "blacklisted_subword", f"the URL holds '{listed[0]}'"
        return None

    def _listed(self, name: str, candidates: list[str]) -> list[str]:
        known, hashes = self.prepared[name].to_numpy(), np.array([*_hashes(candidates)], np.uint64)
        return [*compress(candidates, known.take(known.searchsorted(hashes), mode="clip") == hashes)]

    @cached_property
    def _lengths(self) -> list[int]:
        return list(self.prepared["phrase_lengths"].to_pylist())

    @cached_property
    def _subwords(self) -> Any:
        from ahocorasick_rs import AhoCorasick

        return AhoCorasick(self.prepared["subwords"].to_pylist())


def _entries(
    file: SideFile, option: str, read: Callable[[str], str | None], notes: list[str]
) -> Iterator[str]:
    usable, unusable, first = 0, 0, 0
    for number, line in enumerate(file.lines(), 1):
        if (line := line.strip()) and line[0] not in "#!":
            if entry := read(line):
                usable += 1
                yield entry
            else:
                unusable, first = unusable + 1, first or number
    if usable <= unusable:
        problem = f"has lines that are no entries, such as line {first}" if unusable else "is empty"
        raise UsageError(f"{file.name}, a list of `{option}`, {problem}. Put one entry on each line.")
    if unusable:
        notes.append(
            f"Lines that are no entries were left out of `{option}`: {unusable:,}, the first at {first:,}."
        )


def _hashes(entries: Iterable[str]) -> Iterator[int]:
    return map(xxh3_64_intdigest, map(str.encode, entries))


def _sorted_hashes(entries: Iterable[str]) -> pa.Array:
    """Eight bytes an entry. Among ten million, one URL in 10^11 is taken for a listed one."""
    hashes = np.frombuffer(array("Q", _hashes(entries)), np.uint64)
    hashes.sort()
    return pa.array(hashes)
