"""The readability scores that need no dictionary, from one compiled pass. They round as textstat does."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from transforms.columns import ratio, text_buffers
from transforms.jit import kernel
from transforms.shared.characters import is_alphanumeric, whitespace
from transforms.shared.scanning import Bytes, Counts, Texts, decode

Floats = NDArray[np.float64]

_OTHER, _LETTER, _SPACE, _STOP = 0, 1, 2, 3
_SECONDS_PER_CHARACTER = 0.01469


def scores(texts: Texts) -> dict[str, Floats]:
    characters, letters, words, short_words, sentences = _count(*text_buffers(texts), _classes()).T
    word_length, sentence_length = _rounded(ratio(characters, words), 2), _rounded(words / sentences, 2)
    ari = np.where(words, 4.71 * word_length + 0.5 * sentence_length - 21.43, 0)
    letters_in_100, sentences_in_100 = (
        _rounded(_rounded(ratio(counts, words), 2) * 100, 2) for counts in (letters, sentences)
    )
    return {
        "mcalpine_eflaw_textstat": _rounded((words + short_words) / sentences, 1),
        "automated_readability_index_textstat": _rounded(ari, 1),
        "coleman_liau_index_textstat": _rounded(0.058 * letters_in_100 - 0.296 * sentences_in_100 - 15.8, 2),
        "reading_time_textstat": _rounded(characters * _SECONDS_PER_CHARACTER, 2),
    }


def _rounded(values: Floats, digits: int) -> Floats:
    return np.asarray(np.floor(values * 10**digits + np.copysign(0.5, values)) / 10**digits)


@cache
def _classes() -> Bytes:
    classes = np.where(is_alphanumeric(), _LETTER, _OTHER).astype(np.uint8)
    for characters, kind in (("_", _LETTER), (whitespace(), _SPACE), (".!?", _STOP)):
        classes[[*map(ord, characters)]] = kind
    return classes


@kernel
def _count(data: Bytes, offsets: Counts, classes: Bytes) -> Counts:
    """For each text: characters but spaces, letters, words, words of up to three letters, and sentences.

    A word lies between spaces and has a letter, which a digit is too. A sentence has three words or more.
    """
    counts = np.empty((len(offsets) - 1, 5), np.int64)
    for row in range(len(counts)):
        at, end = offsets[row], offsets[row + 1]
        characters = letters = words = long_words = sentences = length = sentence_words = 0
        in_word = False
        while at < end:
            point, size = int(data[np.uint64(at)]), 1
            if point >= 0x80:
                point, size = decode(data, at)
            at += size
            kind = classes[point]
            characters += kind != _SPACE
            if kind == _LETTER:
                letters, length = letters + 1, length + 1
                words += length == 1
                long_words += length == 4
                if not in_word:
                    in_word, sentence_words = True, sentence_words + 1
                    sentences += sentence_words == 3
            elif kind == _SPACE:
                in_word, length = False, 0
            elif kind == _STOP:
                in_word, sentence_words = False, 0
        counts[row] = characters, letters, words, words - long_words, max(sentences, 1)
    return counts
