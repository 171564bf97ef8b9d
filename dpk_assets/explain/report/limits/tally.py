"""Adds up documents by the tightest limit that keeps them, in memory that does not grow with the corpus."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dpk_assets.explain.report.histogram import Floats
from dpk_assets.explain.report.limits.finding import Limit
from dpk_assets.explain.report.limits.standings import Met, Standing, Standings
from dpk_assets.explain.report.losses import scattered
from dpk_assets.explain.report.tokens import Sizes

MOST_CELLS = 2000
DIGITS = (None, 6, 5, 4, 3, 2)
"""Values are kept as they are until there are too many, and then with ever fewer significant digits."""
WHOLE_BELOW = 10_000
"""Whole numbers below this are never rounded, so that 4096 can be asked for."""
NEIGHBOURS = 8
"""Examples come from a few runs of 2**this documents, since each run costs a read."""
SUMS = "documents", "tokens", "rest", "doubt", "squares"


@dataclass
class Tally:
    limit: Limit
    precision: int = 0
    """A place in DIGITS."""
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    """`cell` is that limit times its sign: -inf for the exempt, and inf where no value is known."""
    least: float = np.inf
    greatest: float = -np.inf
    missing: int = 0

    @property
    def digits(self) -> int | None:
        return DIGITS[self.precision]

    def add(self, met: Met, found: Standings, sizes: Sizes, is_strict: bool) -> None:
        values, is_known = found.values, ~np.isnan(found.values)
        self.least = min(self.least, values[is_known].min(initial=np.inf))
        self.greatest = max(self.greatest, values[is_known].max(initial=-np.inf))
        self.missing += int((~is_known).sum())
        keys = self.limit.sign * values.clip(-1e300, 1e300)
        keys = np.where(is_known, np.nextafter(keys, np.inf) if is_strict else keys, np.inf)
        keys[found.is_exempt] = -np.inf
        columns = {
            "cell": self._rounded(keys),
            "standing": found.standing,
            "documents": np.ones(len(keys), np.int64),
            "tokens": sizes.tokens,
            "rest": sizes.rest,
            "doubt": np.abs(sizes.rest),
            "squares": sizes.rest.astype(np.float64) ** 2,
            "order": scattered(met.places >> NEIGHBOURS) >> NEIGHBOURS << NEIGHBOURS
            | scattered(met.docs) >> 32 & (1 << NEIGHBOURS) - 1,
            "doc": met.docs,
            "value": values,
        }
        self.cells = _folded(pl.concat([*([self.cells] if len(self.cells) else []), pl.DataFrame(columns)]))
        while self.cells["cell"].n_unique() > MOST_CELLS and self.precision + 1 < len(DIGITS):
            self.precision += 1
            self.cells = _folded(self.cells.with_columns(cell=self._rounded(self.cells["cell"].to_numpy())))

    def _rounded(self, keys: Floats) -> Floats:
        """Up, but never past the present limit."""
        if self.digits is None:
            return keys + 0.0
        present, rounded = self.limit.sign * self.limit.value, round_up_to(keys, self.digits)
        return np.where(keys <= present, np.minimum(rounded, present), rounded) + 0.0

    def of(self, *standings: Standing) -> pl.DataFrame:
        return self.cells.filter(pl.col("standing").is_in([*map(int, standings)])).sort("cell", "standing")


def _folded(frame: pl.DataFrame) -> pl.DataFrame:
    example = pl.col("doc", "value").sort_by("order", "doc").first()
    return frame.group_by("cell", "standing").agg(pl.sum(*SUMS), pl.min("order"), example)


def round_up_to(values: Floats, digits: int) -> Floats:
    """To the float that a user gets by typing so many significant digits."""
    sizes = np.abs(values)
    is_usual = (sizes > 1e-15) & (sizes < 1e18)
    usual = np.where(is_usual, values, 1)
    powers = np.floor(np.log10(np.abs(usual))) - digits + 1
    powers = np.where(sizes < WHOLE_BELOW, np.minimum(powers, 0), powers)
    # One of the two is 1. A product or quotient of exact numbers is rounded as a parser rounds.
    above, below = 10 ** np.maximum(powers, 0), 10 ** np.maximum(-powers, 0)
    units = np.round(usual * below / above)
    units += units * above / below < usual
    tiny = np.where(values > 0, 1e-15, 0.0)
    return np.where(is_usual, units * above / below, np.where(sizes <= 1e-15, tiny, values))
