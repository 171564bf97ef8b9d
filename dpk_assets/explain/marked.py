"""A training example as the model sees it, with the stretches that carry loss."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from dpk_assets.explain.output import Output
from dpk_assets.explain.styling import say
from dpk_assets.explain.wording import counted, percent
from resources.graph.record import StepRecord

# Mistakes lie at the edges of turns, so it is the middle that is left out.
LONGEST_PIECE, MOST_PIECES = 600, 16
_OPEN, _CLOSE = "⟦", "⟧"
_SPELT_OUT = {ord(mark): ascii(mark)[1:-1] for mark in (_OPEN, _CLOSE)}


@dataclass(frozen=True)
class Piece:
    text: str
    trained: bool


@dataclass(frozen=True)
class Example:
    label: str
    pieces: list[Piece]
    tokens: int
    trained_tokens: int


def examples(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, list[Example]]:
    """What the step declares in `marked_texts`, for those of the documents that passed it."""
    columns = [name for each in step.marked_texts for name in (each.pieces, each.tokens, each.trained)]
    found = output.rows(step).find(output.ranking, docs, columns) if columns else {}
    return {
        doc: [
            Example(
                each.label,
                _abridged([Piece(**p) for p in pieces]),
                row.values[each.tokens],
                row.values[each.trained],
            )
            for each in step.marked_texts
            if (pieces := row.values[each.pieces])
        ]
        for doc, row in found.items()
    }


def _abridged(pieces: list[Piece]) -> list[Piece]:
    if len(pieces) > MOST_PIECES:
        gap = Piece(f"\n[… {counted((len(pieces) - MOST_PIECES) // 2, 'answer')} more …]\n", False)
        pieces = [*pieces[: MOST_PIECES // 2], gap, *pieces[-MOST_PIECES // 2 :]]
    half = LONGEST_PIECE // 2
    return [
        Piece(f"{each.text[:half]} […] {each.text[-half:]}", each.trained)
        if each.text[LONGEST_PIECE:]
        else each
        for each in pieces
    ]


def example_lines(example: Example) -> Iterator[str]:
    """For a terminal. The brackets say the same as the colours, for a pipe."""
    share = percent(example.trained_tokens, example.tokens)
    yield say(
        f"{example.label}: the loss is on {_OPEN}{_CLOSE}, {share} of {counted(example.tokens, 'token')}"
    )
    line = ""
    for piece in example.pieces:
        text = piece.text.translate(_SPELT_OUT)
        for number, part in enumerate((f"{_OPEN}{text}{_CLOSE}" if piece.trained else text).split("\n")):
            if number:
                yield f"| {line}"
                line = ""
            line += say(part, "green") if piece.trained else say(part, dim=True)
    yield f"| {line}"
