"""Cuts a text at Markdown headings, or into chunks of so many tokens. No character is left out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from transforms.frames import pl
from transforms.shared.tokenizer import Ids, Tokenizer

_HEADING_OR_FENCE = re.compile(r"^\ufeff?(?: {0,3}#{1,6}[ \t]|[ \t]*(`{3,}+(?!.*`)|~{3,})(.*))", re.MULTILINE)
# A word has the space before it and the line breaks after it. Chinese and Japanese are cut after a clause.
_WORD = r"[^\S\n]*[^\s。，、！？；]+[。，、！？；」』”）]*(?:\s*\n)?|\s+|."
# For a word that is too long: a few letters with their accents, and as a last resort any character.
_FINER = (regex.compile(r"\X{1,4}"), regex.compile(r"(?s)."))


def sections(text: str) -> list[str]:
    """A `#` inside a fenced block of code is no heading."""
    starts, fence = [0], ""
    first_character = len(text) - len(text.removeprefix("\ufeff").lstrip())
    for line in _HEADING_OR_FENCE.finditer(text):
        if marks := line[1]:
            closes = marks.startswith(fence) and not line[2].strip()
            fence = marks if not fence else "" if closes else fence
        elif not fence and line.start() > first_character:
            starts.append(line.start())
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


@dataclass(frozen=True)
class TokenChunker:
    tokenizer: Tokenizer
    size: int
    """The tokenizer's own marks, such as `[CLS]`, count."""
    overlap: int

    def chunks(self, texts: Sequence[str]) -> list[str]:
        counts = self.tokenizer.count(pa.array(texts, pa.large_string()))
        cut = (
            [text] if count <= self.size else self._cut(text)
            for text, count in zip(texts, counts, strict=True)
        )
        return [chunk for chunks in cut for chunk in chunks]

    def _cut(self, text: str) -> Iterator[str]:
        """The sum of its words' tokens suggests a chunk's end, and counting the whole chunk confirms it."""
        pieces, counts = self._pieces(text)
        places, sums = (np.append(0, np.cumsum(each)) for each in (pc.utf8_length(pieces).to_numpy(), counts))
        start = done = 0
        while done < len(pieces):
            end = int(sums.searchsorted(sums[start] + self._room, "right")) - 1
            while end > done and (excess := self._count(text[places[start] : places[end]]) - self.size) > 0:
                end = min(end - 1, int(sums.searchsorted(sums[end] - excess)))
            if end <= done and start < done:
                start = done  # The overlap leaves no room for the next word.
                continue
            done = max(end, done + 1)
            yield text[places[start] : places[done]]
            start = (
                max(int(sums.searchsorted(sums[done] - self.overlap)), start + 1) if self.overlap else done
            )

    def _pieces(self, text: str) -> tuple[pa.Array, Ids]:
        """Words, or parts of those that outgrow a chunk, and the tokens of each by itself."""
        pieces = pl.Series([text]).str.extract_all(_WORD).to_arrow().flatten()
        counts = self._bare_counts(pieces)
        for pattern in _FINER:
            if (too_long := counts > self._room).any():
                pairs = zip(pieces.to_pylist(), too_long, strict=True)
                parts = (pattern.findall(piece) if is_long else [piece] for piece, is_long in pairs)
                pieces = pa.array([part for each in parts for part in each], pa.large_string())
                counts = self._bare_counts(pieces)
        return pieces, counts

    def _bare_counts(self, pieces: pa.Array) -> Ids:
        distinct = pieces.dictionary_encode()
        counts = self.tokenizer.count(distinct.dictionary) - (self.size - self._room)
        return np.asarray(counts[distinct.indices.to_numpy()])

    def _count(self, text: str) -> int:
        return int(self.tokenizer.count(pa.array([text], pa.large_string()))[0])

    @property
    def _room(self) -> int:
        return self.size - sum(map(len, self.tokenizer.marks))
