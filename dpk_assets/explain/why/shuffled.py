"""Reads the order in which an export such as `shuffle` wrote its documents."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.store.identity import Docs
from resources.store.layout import export_folder, order_path
from resources.store.tables import read_table


@dataclass(frozen=True)
class Order:
    file: str
    docs: Docs
    edges: Docs
    """Document `i` is the file's tokens from `edges[i]` to `edges[i + 1]`."""


def shuffled_files(output: Output, step: StepRecord) -> list[str]:
    made = {path for manifest in output.results[step.name].values() for path in manifest.files}
    folder = f"{export_folder(step.name)}/"
    return sorted(path for path in made if order_path(step.name, path.removeprefix(folder)) in made)


def order_of(output: Output, step: StepRecord, file: str) -> Order:
    table = read_table(output.folder, order_path(step.name, file.rpartition("/")[2]))
    return Order(file, output.ranking.docs(table), np.append(0, table["length"].to_numpy().cumsum()))


def find(
    output: Output, step: StepRecord, docs: Collection[int]
) -> Iterator[tuple[int, tuple[str, int, int]]]:
    """Each of the documents, with its file, its first token and its length."""
    for order in (order_of(output, step, file) for file in shuffled_files(output, step)):
        for at in np.flatnonzero(np.isin(order.docs, list(docs))):
            start, end = order.edges[at : at + 2].tolist()
            yield int(order.docs[at]), (order.file, start, end - start)
