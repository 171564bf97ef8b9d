"""All that the report and the card say about an output."""

from dataclasses import dataclass
from typing import Self

from dpk_assets.explain.output import Output
from dpk_assets.explain.report import composition, holdings, portions
from dpk_assets.explain.report.exhibits import Pair, Quote, Sample, along_limits, exhibits, kept_pictures
from dpk_assets.explain.report.funnel import StepFigures, funnel
from dpk_assets.explain.report.limits.forecast import Forecast
from dpk_assets.explain.report.limits.survey import forecasts
from dpk_assets.explain.report.losses import Rule, step_losses
from dpk_assets.explain.report.provenance import Provenance, provenance
from dpk_assets.explain.report.totals import Totals, reference_steps, results, totals
from dpk_assets.explain.report.training import Training, training


@dataclass(frozen=True)
class Facts:
    output: Output
    steps: dict[str, StepFigures]
    rules: dict[str, list[tuple[Rule, list[Sample]]]]
    """For each step that removed anything."""
    pairs: list[Pair]
    totals: Totals
    published: Totals
    """Of the longest branch alone."""
    references: set[str]
    malformed: dict[str, str]
    limits: dict[str, list[tuple[Forecast, list[Quote]]]]
    """By step, each with its examples."""
    languages: list[holdings.Languages]
    lengths: composition.Lengths | None
    words: list[composition.Words]
    licenses: holdings.Ranking | None
    largest_files: holdings.Ranking | None
    splits: list[portions.Split]
    pictures: list[Quote]
    training: list[Training]
    provenance: Provenance

    @classmethod
    def of(cls, output: Output) -> Self:
        losses = {name: step_losses(output, step) for name, step in output.steps.items()}
        shown = {
            name: exhibits(output, output.steps[name], lost) for name, lost in losses.items() if lost.rules
        }
        ends = results(output)
        every = totals(output, ends)
        sources = (
            manifest
            for step in output.source_steps.values()
            for manifest in output.results[step.name].values()
        )
        return cls(
            output,
            funnel(output, {name: sum(rule.bytes for rule in lost.rules) for name, lost in losses.items()}),
            {name: rules for name, (rules, _) in shown.items()},
            [pair for _, pairs in shown.values() for pair in pairs],
            every,
            every if ends == output.longest_line[-1:] else totals(output, output.longest_line[-1:]),
            reference_steps(output),
            dict(sorted(error for manifest in sources for error in manifest.errors.items())),
            {
                s.name: along_limits(output, s, f)
                for s in output.steps.values()
                if (f := forecasts(output, s))
            },
            holdings.languages(output),
            composition.lengths(output),
            composition.words(output),
            holdings.licenses(output),
            holdings.largest_files(output),
            portions.splits(output),
            kept_pictures(output),
            training(output),
            provenance(output),
        )

    @property
    def last(self) -> StepFigures:
        return self.steps[self.output.main_line[-1].name]

    @property
    def mixes(self) -> dict[str, list[portions.Part]]:
        built = (figures for figures in self.steps.values() if figures.is_complete)
        return {each.step.name: portions.parts(each) for each in built if each.step.transform == "mix"}

    @property
    def tokens(self) -> int | None:
        return self.lengths.total if self.lengths and self.lengths.unit == "token" else None

    @property
    def tokenizer(self) -> str | None:
        states = (
            self.provenance.models.get(step.name, {})
            for step in reversed(self.output.ancestors(self.last.step))
        )
        return next((state["tokenizer"] for state in states if "tokenizer" in state), None)

    @property
    def emptied_by(self) -> str | None:
        """The step after which no document was left."""
        if self.totals.kept or not all(map(self.output.is_complete, self.totals.ends)):
            return None
        emptied = (f for f in self.steps.values() if f.is_complete and f.rows_in and not f.rows_out)
        ours = {step.name for end in self.totals.ends for step in self.output.ancestors(end)}
        return next(
            (f.step.name for f in reversed([*emptied]) if f.step.name in ours), self.output.source.name
        )
