"""All that the report and the card say about an output."""

from dataclasses import dataclass
from typing import Self

from dpk_assets.explain.output import Output
from dpk_assets.explain.report import composition, holdings
from dpk_assets.explain.report.exhibits import Pair, Quote, Sample, exhibits, kept_pictures
from dpk_assets.explain.report.funnel import StepFigures, funnel
from dpk_assets.explain.report.losses import InputLosses, Rule, input_losses, step_losses
from dpk_assets.explain.report.measures import Measure, measures
from dpk_assets.explain.report.provenance import Provenance, provenance


@dataclass(frozen=True)
class Facts:
    output: Output
    steps: dict[str, StepFigures]
    rules: dict[str, list[tuple[Rule, list[Sample]]]]
    """For each step that removed anything."""
    pairs: list[Pair]
    inputs: list[InputLosses]
    malformed: dict[str, str]
    measures: list[Measure]
    languages: list[composition.Languages]
    lengths: composition.Lengths | None
    words: list[composition.Words]
    licenses: holdings.Ranking | None
    tokens_by_language: holdings.Ranking | None
    largest_files: holdings.Ranking | None
    pictures: list[Quote]
    provenance: Provenance

    @classmethod
    def of(cls, output: Output) -> Self:
        losses = {name: step_losses(output, step) for name, step in output.steps.items()}
        shown = {
            name: exhibits(output, output.steps[name], lost) for name, lost in losses.items() if lost.rules
        }
        sources = output.results[output.source.name].values()
        return cls(
            output,
            funnel(output, {name: sum(rule.bytes for rule in lost.rules) for name, lost in losses.items()}),
            {name: rules for name, (rules, _) in shown.items()},
            [pair for _, pairs in shown.values() for pair in pairs],
            input_losses(output, losses),
            dict(sorted(error for manifest in sources for error in manifest.errors.items())),
            [measure for step in output.steps.values() for measure in measures(output, step)],
            composition.languages(output),
            composition.lengths(output),
            composition.words(output),
            holdings.licenses(output),
            holdings.tokens_by_language(output),
            holdings.largest_files(output),
            kept_pictures(output),
            provenance(output),
        )

    @property
    def first(self) -> StepFigures:
        return self.steps[self.output.source.name]

    @property
    def last(self) -> StepFigures:
        return self.steps[self.output.main_line[-1].name]

    @property
    def tokens(self) -> int | None:
        return self.lengths.total if self.lengths and self.lengths.unit == "token" else None

    @property
    def tokenizer(self) -> str | None:
        states = (self.provenance.models.get(step.name, {}) for step in reversed(self.output.main_line))
        return next((state["tokenizer"] for state in states if "tokenizer" in state), None)

    @property
    def emptied_by(self) -> str | None:
        """The step after which no document was left."""
        line = (self.steps[step.name] for step in self.output.main_line)
        return next((f.step.name for f in line if f.is_complete and not f.rows_out), None)
