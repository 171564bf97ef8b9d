"""Compares many steps, and reads no more of each than it must: every step stores the whole text again."""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

from dpk_assets.explain.diff.alignment import numberings
from dpk_assets.explain.diff.comparison import Comparison, compare
from dpk_assets.explain.diff.sides import Side
from resources.store.manifest import Stage
from transforms.registry import built_in

THREADS = 2

Pair = tuple[Side, Side]
Names = tuple[str, str]


def names_of(pair: Pair) -> Names:
    return pair[0].step.name, pair[1].step.name


def compare_all(
    pairs: Iterable[Pair], focus: Pair, edited: Collection[str], examples: int
) -> dict[Names, Comparison]:
    """`pairs` are in the recipe's order. The values of `focus` are always read, and only it has examples."""
    keys = numberings(focus[0].output, focus[1].output, edited)
    tasks = {names_of(pair): pair for pair in [*pairs, focus]}
    following = [n for n, pair in tasks.items() if n != names_of(focus) and not edited and _follows(*pair)]
    alike: set[str] = set()

    def run(names: Names) -> tuple[Names, Comparison]:
        is_implied = names in following and names[0] in alike
        return names, compare(
            tasks[names], keys, examples * (names == names_of(focus)), values=not is_implied
        )

    # Arrow and Polars work outside the interpreter's lock.
    with ThreadPoolExecutor(THREADS) as pool:
        found = dict(pool.map(run, (names for names in tasks if names not in following)))
        for names, (a, b) in tasks.items():
            if names in following:
                is_alike = alike.issuperset(a.step.parents)
            else:
                is_alike = names[0] == names[1] and a.schema == b.schema and not found[names].changed.count
            alike.update(names[:1] * is_alike)
        return found | dict(pool.map(run, following))


def _follows(a: Side, b: Side) -> bool:
    """Whether a document that arrives alike in both must leave alike, if it stays in both."""
    made_of = [
        (s.name, s.parents, s.identity, output.state(s), output.record.versions) for output, s in (a, b)
    ]
    step, results = a.step, [m for output, step in (a, b) for m in output.results[step.name].values()]
    if made_of[0] != made_of[1] or not (step.parents and step.identity) or step.transform not in built_in():
        return False
    if step.splits or any(result.reads_digest for result in results):
        return False
    if Stage.DECISIONS not in step.shape.stages:
        return not any(result.input_numbers for result in results)
    # What it writes may depend on other documents, so it must only remove.
    rewrites = any(result.stats.get("changed") or result.stats.get("spans_cut") for result in results)
    return not (step.adds or rewrites) and a.schema == Side(a.output, a.output.steps[step.parents[0]]).schema
