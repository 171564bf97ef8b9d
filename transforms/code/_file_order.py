"""The order in which someone would read a repository."""

import heapq
import re
from collections.abc import Sequence

from transforms.code._imports import dependencies

_PROSE = re.compile(r"(?i)[^.].*\.(md|mdx|markdown|rst|adoc|asciidoc|rdoc|pod|org)\Z")
_README = re.compile(r"(?i)readme(\.[^/]*)?\Z")
_BUILD = re.compile(
    r"""( (GNU)?[Mm]akefile(\.\w+)? | CMakeLists\.txt | meson\.build | configure\.ac | BUILD(\.bazel)?
      | setup\.(py|cfg) | pyproject\.toml | requirements[\w-]*\.txt | package\.json | tsconfig\.json
      | Cargo\.toml | go\.mod | pom\.xml | (build|settings)\.(gradle(\.kts)?|sbt) | Gemfile | composer\.json
      | Dockerfile | [^/]*\.(gemspec|csproj|cabal) )\Z""",
    re.VERBOSE,
)


def by_folder(path: str) -> tuple[list[str], str]:
    """A folder's files come before its subfolders."""
    *folders, name = path.split("/")
    return folders, name


def dependencies_first(
    paths: Sequence[str], languages: Sequence[str | None], imports: Sequence[Sequence[str]]
) -> list[int]:
    """The top's README and build files, and documentation; files after what they import; the rest."""
    needs = dependencies(paths, languages, imports)
    linked = {number for number, needed in enumerate(needs) if needed}.union(*needs)
    files = sorted(range(len(paths)), key=lambda number: by_folder(paths[number]))
    kinds = (_README.match, _BUILD.match, _PROSE.match)
    opening = dict.fromkeys(number for is_kind in kinds for number in files if is_kind(paths[number]))
    # A build file that others import must still precede them, and one that imports others follow them.
    first = [number for number in opening if number not in linked]
    rest = [number for number in files if number not in linked and number not in opening]
    return first + _sorted([number for number in files if number in linked], needs) + rest


def _sorted(files: list[int], needs: Sequence[set[int]]) -> list[int]:
    """Always takes the file with the fewest unmet imports, as DeepSeek-Coder does, and so survives cycles.

    Where every file waits, only one that lies on a cycle is taken, since the others can be served.
    """
    rank = {number: at for at, number in enumerate(files)}
    users: dict[int, list[int]] = {number: [] for number in files}
    for number in files:
        for needed in needs[number]:
            users[needed].append(number)
    unmet = {number: set(needs[number]) for number in files}
    heap = [(len(unmet[number]), rank[number]) for number in files]
    heapq.heapify(heap)
    order: list[int] = []
    while unmet:
        if (number := files[heap[0][1]]) not in unmet:
            heapq.heappop(heap)
            continue
        seen = set()
        while unmet[number] and number not in seen:
            seen.add(number)
            number = min(unmet[number], key=lambda needed: (len(unmet[needed]), rank[needed]))
        order.append(number)
        del unmet[number]
        for user in users[number]:
            if user in unmet:
                unmet[user].discard(number)
                heapq.heappush(heap, (len(unmet[user]), rank[user]))
    return order
