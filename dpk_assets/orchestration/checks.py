"""Asset checks. They read the manifests of all shards, whichever ones the run covers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import dagster as dg

from dpk_assets.orchestration.metadata import malformed_inputs
from dpk_assets.orchestration.survey import Survey
from dpk_assets.summary import imbalances
from resources.graph.step import Node
from resources.store.manifest import total
from transforms.errors import name_some

IMPLAUSIBLE_SHARE = 0.9
ENOUGH_DOCUMENTS = 20
MOST_FINDINGS_SHOWN = 100


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    severity: dg.AssetCheckSeverity
    applies: Callable[[Node], bool]
    find: Callable[[Survey, Node], Mapping[str, str]]
    """What is wrong, by shard or input."""

    def verdict(self, survey: Survey, node: Node) -> dict[str, Any]:
        """The fields that Dagster's results and evaluations of a check share."""
        findings = self.find(survey, node)
        metadata = {
            "concerns": dg.MetadataValue.text(name_some(findings)),
            "why": dg.MetadataValue.text(name_some(dict.fromkeys(findings.values()), 3)),
            "findings": dg.MetadataValue.json(dict(islice(findings.items(), MOST_FINDINGS_SHOWN))),
        }
        fields = {"check_name": self.name, "passed": not findings, "severity": self.severity}
        return fields | {"metadata": metadata if findings else {}}


def _malformed(survey: Survey, node: Node) -> Mapping[str, str]:
    found = malformed_inputs(node.step, total(survey.build.plan.results(node.step.name).values()))
    return found | survey.build.catalog.unread_of(node.step.origin)


def _implausible(survey: Survey, node: Node) -> Mapping[str, str]:
    whole = total(survey.build.plan.results(node.step.name).values())
    removed = sum(whole.removed.values())
    if removed and (not whole.rows_out or removed > IMPLAUSIBLE_SHARE * whole.rows_in >= ENOUGH_DOCUMENTS):
        return {node.name: f"removed {removed} of {whole.rows_in}, most as {next(iter(whole.removed))}"}
    return {}


_CHECKS = (
    Check(
        "up_to_date",
        "Every shard follows from the present inputs, options and models.",
        dg.AssetCheckSeverity.ERROR,
        lambda node: True,
        Survey.to_do,
    ),
    Check(
        "row_balance",
        "Rows in equal rows out plus ledger rows. Token exports balance tokens.",
        dg.AssetCheckSeverity.ERROR,
        lambda node: node.partitioned,
        lambda survey, node: imbalances(survey.build, node.step),
    ),
    Check(
        "inputs_well_formed",
        "No input is malformed or of an unknown format. One that is gets another try when it changes.",
        dg.AssetCheckSeverity.ERROR,
        lambda node: node.step.parent is None,
        _malformed,
    ),
    Check(
        "plausible_removal",
        f"The step removes at most {IMPLAUSIBLE_SHARE:.0%} of the documents.",
        dg.AssetCheckSeverity.WARN,
        lambda node: node.partitioned and node.step.transform.removes,
        _implausible,
    ),
)


def checks_of(node: Node) -> list[Check]:
    return [check for check in _CHECKS if check.applies(node)]
