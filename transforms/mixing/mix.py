from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, field_validator

from transforms.base import Context, Verdict
from transforms.columns import input_names
from transforms.errors import UsageError, did_you_mean, name_some
from transforms.mixing._budgets import COPIES, Budgeted
from transforms.shared.token_counts import TokenCount

OTHERS = "*"


class Mix(Budgeted):
    """Takes each input's share of a token budget, and repeats a small input where it must.

    At 2.3 epochs each document appears twice, and some a third time. Its copies are numbered in `dpk_chunk`.
    Tokens are counted with each document's end token. Held-out documents pass through, once and uncounted.
    The ledger's reasons are `over_budget` and `no_weight`.
    """

    splits = True
    removes = False
    for_trainer = True

    weights: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]]
    """Each input's share of the tokens, by name. They need not add up to 1. `"*"` stands for all others."""
    by: str | None = None
    """A column, such as `lang`, whose values take the place of the inputs. Those without a weight go."""
    tokens: TokenCount | None = None
    """The budget, such as `2B`. By default, the most that needs no document twice."""
    max_epochs: float = Field(4, gt=0, le=1000)
    """How often a part may be repeated. A budget that needs more is refused."""

    @field_validator("weights", mode="before")
    @classmethod
    def _named_by_text(cls, weights: Any) -> Any:
        if isinstance(weights, Mapping):
            return {str(name) if type(name) is int else name: weight for name, weight in weights.items()}
        return weights

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, weights: dict[str, float]) -> dict[str, float]:
        if not sum(weights.values()):
            raise ValueError("at least one weight must be above 0")
        return weights

    def needs(self) -> list[str]:
        return [*super().needs(), *self.carries()]

    def carries(self) -> list[str]:
        return [self.by] if self.by else []

    def in_trial(self) -> Mapping[str, Any]:
        return {"tokens": None}

    def check_inputs(self, names: Collection[str]) -> None:
        if self.by:
            return
        if "" in names:
            raise UsageError("it weighs inputs by name. Name all under `inputs`, or a column with `by`.")
        for name in self.weights.keys() - {OTHERS, *names}:
            raise UsageError(
                f"`weights` names '{name}', but no such input leads here. "
                f"{did_you_mean(name, names, 'inputs')}"
            )
        if unweighted := [name for name in names if not {name, OTHERS} & self.weights.keys()]:
            raise UsageError(f"`weights` lacks {name_some(unweighted)}. Give 0 to an input to leave it out.")

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        if self.by and pa.types.is_nested(found := schema.field(self.by).type):
            raise UsageError(f"the column '{self.by}' holds {found}, not one value for each document.")

    def parts(self, batch: pa.Table) -> pa.Array | pa.ChunkedArray:
        values = batch[self.by].cast(pa.string()) if self.by else input_names(batch)
        others = pa.scalar(OTHERS if OTHERS in self.weights else None, pa.string())
        return pc.if_else(pc.is_in(values, pa.array(self.weights)), values, others)

    def targets(self, available: Mapping[str, int]) -> Mapping[str, int]:
        weights = {part: Fraction(str(weight)) for part, weight in self.weights.items()}
        shares = {part: weight / sum(weights.values()) for part, weight in weights.items() if weight}
        if empty := [part for part in shares if part not in available]:
            which = f"has {self.by} = " if self.by else "is left of "
            raise UsageError(
                f"`mix` gives a weight to {name_some(empty)}, but no document to train on "
                f"{which}'{empty[0]}'."
            )

        def most(epochs: float) -> Fraction:
            return min(available[part] * Fraction(str(epochs)) / share for part, share in shares.items())

        budget = self.tokens or most(min(1, self.max_epochs))
        if budget > most(self.max_epochs):
            part = min(shares, key=lambda part: available[part] / shares[part])
            needed = budget * shares[part]
            raise UsageError(
                f"`mix` needs {int(needed):,} tokens of '{part}', which has {available[part]:,}: that is "
                f"{float(needed / available[part]):,.2f} epochs, and max_epochs is {self.max_epochs:g}. "
                f"Raise that, lower the weight, or ask for at most {int(most(self.max_epochs)):,} tokens."
            )
        return {part: int(budget * shares.get(part, 0)) for part in available}

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        is_trained_on, parts = self.is_trained_on(batch), self.parts(batch)
        copies = np.where(is_trained_on, np.asarray(decisions[COPIES].fill_null(0)), 1)
        tokens = self.weights_of(batch) * is_trained_on
        places = np.asarray(pc.index_in(parts, pa.array(self.weights)).fill_null(len(self.weights)))
        for place, part in enumerate(self.weights):
            context.count(f"tokens_in '{part}'", tokens[places == place].sum())
            context.count(f"tokens_out '{part}'", (tokens * copies)[places == place].sum())
        has_weight = np.array([*self.weights.values(), 0])[places] > 0
        return Verdict(reason=np.where(has_weight, "over_budget", "no_weight"), rows=copies)

    def remarks(self, stats: Mapping[str, Any]) -> list[str]:
        taken = {part: stats.get(f"tokens_out '{part}'", 0) for part in self.weights}
        total, asked = sum(taken.values()), sum(self.weights.values())
        return [
            f"{part} is {tokens / total:.1%} of {total:,} tokens (asked: {self.weights[part] / asked:.1%}), "
            f"""in {tokens / stats[f"tokens_in '{part}'"]:.2f} epochs"""
            for part, tokens in taken.items()
            if total and self.weights[part] and stats.get(f"tokens_in '{part}'")
        ]
