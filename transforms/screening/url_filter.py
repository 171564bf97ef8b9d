from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pyarrow as pa
from pydantic import Field

from transforms.base import Context, Filter, Verdict
from transforms.columns import Values
from transforms.screening import _domains
from transforms.screening._url_lists import among, check_url_column, entries_of, sorted_hashes
from transforms.screening._urls import Url, listed_domain, listed_url, listed_words
from transforms.side import SideInput, side_inputs
from transforms.side_files import SideFiles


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
            check_url_column(schema, name, "url_column")

    def state(self) -> Mapping[str, str]:
        return {_domains.DISTRIBUTION: version(_domains.DISTRIBUTION)} if self.domains else {}

    def prepare(self, files: SideFiles) -> Mapping[str, Values]:
        notes: list[str] = []

        def entries(option: str, read: Callable[[str], str | None]) -> Iterator[str]:
            for file in files[option]:
                yield from entries_of(file, option, read, notes)

        def phrases(option: str) -> list[str]:
            """`free-spins` stands for those two words, and for `freespins`."""
            return sorted({form for e in entries(option, listed_words) for form in (e, e.replace(" ", ""))})

        hard, soft = phrases("banned_words"), phrases("soft_banned_words")
        return {
            "domains": sorted_hashes(entries("domains", listed_domain)),
            "urls": sorted_hashes(entries("urls", listed_url)),
            "hard": sorted_hashes(hard),
            "soft": sorted_hashes(soft),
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
        if self.domains and (listed := among(self.prepared["domains"], names := [*url.domains()])):
            return "domain" if listed[0] == names[0] else "subdomain", f"{listed[0]} is listed"
        if self.urls and among(self.prepared["urls"], [url.whole]):
            return "url", "the URL is listed"
        words = url.words()
        phrases = [" ".join(words[i : i + n]) for n in self._lengths for i in range(len(words) - n + 1)]
        if self.banned_words and (listed := among(self.prepared["hard"], phrases)):
            return "hard_blacklisted", f"the URL holds '{listed[0]}'"
        if self.soft_banned_words:
            distinct = dict.fromkeys(
                phrase.replace(" ", "") for phrase in among(self.prepared["soft"], phrases)
            )
            if len(distinct) >= self.soft_word_threshold:
                return "soft_blacklisted", f"the URL holds {', '.join(map(repr, distinct))}"
        if self.banned_subwords and (listed := self._subwords.find_matches_as_strings(" ".join(words))):
            return "blacklisted_subword", f"the URL holds '{listed[0]}'"
        return None

    @cached_property
    def _lengths(self) -> list[int]:
        return list(self.prepared["phrase_lengths"].to_pylist())

    @cached_property
    def _subwords(self) -> Any:
        from ahocorasick_rs import AhoCorasick

        return AhoCorasick(self.prepared["subwords"].to_pylist())
