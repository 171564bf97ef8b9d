"""Asset checks. They read the manifests of all shards, whichever ones the run covers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice

import dagster as dg

from dpk_assets.summary import imbalances
from resources.build import Build
from resources.graph.step import Node
from resources.store.manifest import total
from transforms.errors import UsageError, name_some

IMPLAUSIBLE_SHARE = 0.9
ENOUGH_DOCUMENTS = 20
MOST_FINDINGS_SHOWN = 100


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    severity: dg.AssetCheckSeverity
    applies: Callable[[Node], bool]
    find: Callable[[Build, Node], Mapping[str, str]]
    """What is wrong, by shard or input."""

    def result(self, build: Build, node: Node) -> dg.AssetCheckResult:
        findings = self.find(build, node)
        shown = dg.MetadataValue.json(dict(islice(findings.items(), MOST_FINDINGS_SHOWN)))
        return dg.AssetCheckResult(
            check_name=self.name,
            passed=not findings,
            severity=self.severity,
            metadata={"concerns": name_some(findings), "findings": shown} if findings else {},
        )


def _stale(build: Build, node: Node) -> Mapping[str, str]:
    try:
        unseen = dict.fromkeys(
            build.changed_sources(node.step.shape.readers),
            "this input changed, and has not been taken in yet",
        )
    except UsageError as error:
        unseen = {"inputs": str(error)}
    return build.stale_shards(node) | unseen


def _implausible(build: Build, node: Node) -> Mapping[str, str]:
    whole = total(build.plan.results(node.step.name).values())
    removed = sum(whole.removed.values())
    if removed and (not whole.rows_out or removed > IMPLAUSIBLE_SHARE * whole.rows_in >= ENOUGH_DOCUMENTS):
        return {node.name: f"removed {removed} of {whole.rows_in}, most as {next(iter(whole.removed))}"}
    return {}


CHECKS = (
    Check(
        "up_to_date",
        "Every shard follows from the present inputs, options and models.",
        dg.AssetCheckSeverity.WARN,
        lambda node: True,
        _stale,
    ),
    Check(
        "row_balance",
        "Rows in equal rows out plus ledger rows. Token exports balance tokens.",
        dg.AssetCheckSeverity.ERROR,
        lambda node: node.partitioned,
        lambda build, node: imbalances(build, node.step),
    ),
    Check(
        "inputs_well_formed",
        "No input is malformed or of an unknown format. One that is gets another try when it changes.",
        dg.AssetCheckSeverity.ERROR,
        lambda node: node.step.parent is None,
        lambda build, node: (
            total(build.plan.results(node.step.name).values()).errors
            | build.catalog.unread_of(node.step.origin)
        ),
    ),
    Check(
        "plausible_removal",
        f"The step removes at most {IMPLAUSIBLE_SHARE:.0%} of the documents.",
        dg.AssetCheckSeverity.WARN,
        lambda node: node.partitioned and node.step.transform.removes,
        _implausible,
    ),
)
