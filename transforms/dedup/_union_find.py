"""Connected components within one process. A component's root is its least member."""

import numpy as np
from numpy.typing import NDArray

from transforms.jit import kernel

Nodes = NDArray[np.int64]


@kernel
def find(parents: Nodes, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def unite(parents: Nodes, one: int, other: int) -> None:
    one, other = find(parents, one), find(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def unite_all(parents: Nodes, ones: Nodes, others: Nodes) -> None:
    for edge in range(len(ones)):
        unite(parents, ones[edge], others[edge])


def roots(parents: Nodes) -> Nodes:
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents
