"""The dataset card of `publish`: its header tells the Hub and `datasets` where the splits lie."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import humanize
import pyarrow as pa
import yaml

from transforms.export import StepCounts

MOST_ROWS = 12
NO_LICENSE, UNKNOWN = "no known licence", "not tagged"
_SIZES = [
    "n<1K",
    "1K<n<10K",
    "10K<n<100K",
    "100K<n<1M",
    "1M<n<10M",
    "10M<n<100M",
    "100M<n<1B",
    "1B<n<10B",
    "10B<n<100B",
]


@dataclass
class Tally:
    """Documents and their bytes, by some value."""

    documents: Counter[str] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)

    def add(self, values: pa.Array | pa.ChunkedArray, sizes: pa.Array) -> None:
        groups = pa.table({"value": values, "size": sizes}).group_by("value", use_threads=False)
        for row in groups.aggregate([("size", "sum"), ("size", "count")]).to_pylist():
            self.documents[row["value"]] += row["size_count"]
            self.bytes[row["value"]] += row["size_sum"]

    def ranked(self) -> list[str]:
        return sorted(self.documents, key=lambda name: (-self.bytes[name], name))

    def share(self, names: Iterable[str]) -> float:
        return sum(self.bytes[name] for name in names) / max(1, self.bytes.total())

    def table(self, heading: str) -> str:
        ranked = self.ranked()
        groups = [(name, [name]) for name in ranked[:MOST_ROWS]]
        groups += [(f"{len(ranked) - MOST_ROWS:,} others", ranked[MOST_ROWS:])] * (len(ranked) > MOST_ROWS)
        rows = (
            [
                label,
                f"{sum(self.documents[name] for name in names):,}",
                humanize.naturalsize(sum(self.bytes[name] for name in names)),
                f"{self.share(names):.1%}",
            ]
            for label, names in groups
        )
        return _table([heading, "Documents", "Size", "Share of the size"], rows, "-rrr")


@dataclass
class Contents:
    splits: Tally = field(default_factory=Tally)
    inputs: Tally = field(default_factory=Tally)
    licenses: Tally = field(default_factory=Tally)
    licenses_from: str | None = None
    """The earlier step in whose table they were counted, if the published one has none."""
    languages: Tally = field(default_factory=Tally)
    programming_languages: Tally = field(default_factory=Tally)


def card(
    name: str,
    license: str | None,
    about: str,
    schema: pa.Schema,
    contents: Contents,
    steps: Sequence[StepCounts],
) -> str:
    splits, unlicensed = contents.splits, contents.licenses.documents[NO_LICENSE]
    documents, counted = splits.documents.total(), contents.licenses.documents.total()
    common = (lang for lang in contents.languages.ranked() if contents.languages.share([lang]) >= 0.01)
    data_files = [{"split": split, "path": f"data/{split}-*"} for split in splits.ranked()]
    header = {
        "pretty_name": name,
        "license": license or "other",
        "language": [lang for lang in common if re.fullmatch("[a-z]{2,3}", lang)],
        "size_categories": [_SIZES[min(max(0, len(str(documents)) - 3), len(_SIZES) - 1)]],
        "tags": ["dpk-assets"],
        "configs": [
            {
                "config_name": "default",
                "data_files": data_files,
            }
        ],
    }
    others = {
        "Input": contents.inputs,
        "Language": contents.languages,
        "Programming language": contents.programming_languages,
    }
    step_rows = (
        [
            step.name,
            *(f"{count:,}" for count in (step.rows_in, step.rows_out)),
            ", ".join(f"{reason} {count:,}" for reason, count in list(step.removed.items())[:4]),
        ]
        for step in steps
    )
    given = {key: value for key, value in header.items() if value}
    parts = [
        f"---\n{yaml.safe_dump(given, sort_keys=False, allow_unicode=True)}---",
        f"# {_plain(name)}",
        about,
        f"{documents:,} documents, with {humanize.naturalsize(splits.bytes.total())} of data.",
        "## Contents",
        splits.table("Split"),
        *(tally.table(heading) for heading, tally in others.items() if tally.documents.keys() - {UNKNOWN}),
        _table(["Column", "Type"], ([column.name, str(column.type)] for column in schema), "--"),
        "## Licences",
        f"The rows do not name their licences. These figures are those of the step {contents.licenses_from}."
        * bool(contents.licenses_from),
        f"{unlicensed:,} of the {counted:,} documents have no known licence, which is "
        f"{contents.licenses.share([NO_LICENSE]):.1%} of the size."
        + " Their owners may not allow every use."
        * bool(unlicensed),
        *["Every other document keeps its own licence.", contents.licenses.table("Licence")]
        * (unlicensed < counted),
        "## How it was made",
        "dpk-assets ran these steps.",
        _table(["Step", "Documents in", "Documents out", "Commonest reasons for removal"], step_rows, "-rr-"),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], alignment: str) -> str:
    rule = ["--:" if side == "r" else "---" for side in alignment]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *([*map(_plain, r)] for r in rows)])


def _plain(text: str) -> str:
    """Values come from documents, and must not become markup or links."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:200])
    return re.sub(r"[\\`*\[\]<>|&~!@$]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.", r"\\\g<0>", printable)
