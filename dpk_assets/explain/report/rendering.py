"""Fills the templates. Whatever they print is escaped for their format, unless it is Markup."""

import json
import re
from base64 import b64encode
from dataclasses import astuple
from functools import partial
from hashlib import sha256
from importlib.resources import files
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dpk_assets.explain import wording
from dpk_assets.explain.report.charts import Chart
from dpk_assets.explain.report.commands import Commands
from dpk_assets.explain.report.facts import Facts
from dpk_assets.explain.report.holdings import CODE_LANGUAGE
from dpk_assets.explain.report.limits.forecast import Forecast
from dpk_assets.explain.report.limits.tally import WHOLE_BELOW
from dpk_assets.explain.report.public_tables import credits, public_steps
from dpk_assets.terminal import printable
from resources.graph.record import StepRecord

# The Hub's classes of size, by their upper bounds.
_SIZES = ["1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B", "1T"]
# An underscore inside a word is no emphasis. The last two would start a link.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
LEAST_LANGUAGE_SHARE = 0.01


def _for_page(value: Any) -> Any:
    return (
        wording.printable_lines(value) if isinstance(value, str) and not isinstance(value, Markup) else value
    )


def _for_card(value: Any) -> Any:
    return value if isinstance(value, Markup) else _MARKDOWN.sub(r"\\\g<0>", printable(str(value)))


def _breakable(name: str) -> Markup:
    """On a narrow screen, a step's name wraps after an underscore."""
    return Markup("_<wbr>").join(name.split("_"))


def _typed(value: float) -> str:
    return repr(float(value)).removesuffix(".0").replace("inf", "Infinity")


def _for_script(forecast: Forecast) -> str:
    limit, histogram = forecast.limit, forecast.histogram
    figures = {
        "limit": limit.value,
        "sign": limit.sign,
        "isStrict": forecast.is_strict,
        "isWhole": limit.is_whole,
        "range": [limit.lowest, limit.highest],
        "digits": forecast.digits,
        "wholeBelow": WHOLE_BELOW,
        "edges": histogram.edges.tolist(),
        "hasWholeValues": histogram.is_whole,
        "stops": forecast.stops,
        "outcomes": [*map(astuple, forecast.outcomes)],
        "present": astuple(forecast.present),
        "unit": forecast.unit,
    }
    return json.dumps(figures, separators=(",", ":"), allow_nan=False)


def _render(template: str, facts: Facts, settings: dict[str, Any], **more: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **settings,
    )
    writers = wording.number, wording.counted, wording.size, wording.percent, wording.shorten
    environment.filters |= {writer.__name__: writer for writer in writers}
    environment.filters |= {
        "charted": Chart.of,
        "for_script": _for_script,
        "typed": _typed,
        "breakable": _breakable,
    }
    environment.filters["json"] = partial(json.dumps, ensure_ascii=False)
    return environment.get_template(template).render(facts=facts, output=facts.output, **more)


def page(facts: Facts) -> str:
    script = (files(__package__) / "templates/limits.js").read_text("utf-8")
    return _render(
        "report.html",
        facts,
        {"autoescape": True, "finalize": _for_page},
        commands=Commands.of(facts.output),
        script=Markup(script),
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )


def card(facts: Facts) -> str:
    recipe = wording.printable_lines(facts.provenance.recipe)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", recipe))])
    header = yaml.safe_dump(_card_metadata(facts), sort_keys=False)
    return _render(
        "card.md",
        facts,
        {"finalize": _for_card},
        header=Markup(header),
        credits=credits(facts.output),
        recipe=Markup(f"{fence}yaml\n{recipe}{fence}"),
    )


def _data_files(step: StepRecord, facts: Facts) -> list[dict[str, str]]:
    names = [split.name for split in facts.splits if step.gives_documents]
    apart = [{"split": name, "path": f"{step.name}/{name}-*.parquet"} for name in names]
    return apart or [{"split": "train", "path": f"{step.name}/*.parquet"}]


def _card_metadata(facts: Facts) -> dict[str, Any]:
    output, spoken = facts.output, []
    for languages in facts.languages:
        found = languages.sizes or languages.documents
        if languages.column == CODE_LANGUAGE:
            spoken.append("code")
        else:
            common = (tag for tag, count in found.top if count >= LEAST_LANGUAGE_SHARE * found.total)
            # The Hub takes only ISO 639 codes here.
            spoken += [code for tag in common if re.fullmatch("[a-z]{2,3}", code := tag.partition("-")[0])]
    bound = max(0, len(str(facts.last.rows_out)) - 3)
    configs: list[dict[str, Any]] = [
        {"config_name": step.name, "data_files": _data_files(step, facts)} for step in public_steps(output)
    ]
    if configs:
        configs[0]["default"] = True
    metadata = {
        "pretty_name": output.record.name,
        "language": list(dict.fromkeys(spoken)),
        "size_categories": [f"{_SIZES[bound - 1]}<n<{_SIZES[bound]}" if bound else "n<1K"],
        "tags": ["dpk-assets"],
        "configs": configs,
    }
    return {key: value for key, value in metadata.items() if value}
