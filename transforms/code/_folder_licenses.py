"""Which licence governs each folder of one repository."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from transforms.code._license_evidence import Evidence, Strength
from transforms.code._license_phrases import family
from transforms.code._spdx import all_of, ids_in


class Governing(NamedTuple):
    expression: str | None = None
    paths: tuple[str, ...] = ()
    copyright: str | None = None
    strength: Strength = Strength.COPYRIGHT_ONLY


class FolderLicenses:
    def __init__(self, paths: Iterable[str], fields: Iterable[tuple[Any, ...]]) -> None:
        """`fields` are those of each file's `Evidence`, or nulls."""
        self._evidence: defaultdict[str, dict[str, Evidence]] = defaultdict(dict)
        self._known: dict[str, Governing] = {}
        for path, evidence in zip(paths, map(Evidence._make, fields), strict=True):
            if evidence.folder is not None:
                self._evidence[evidence.folder][path] = evidence

    def of(self, folder: str) -> Governing:
        if folder not in self._known:
            names, governing = folder.split("/") if folder else [], Governing()
            for depth in range(len(names) + 1):
                if here := self._evidence.get("/".join(names[:depth])):
                    governing = _under(governing, here)
            self._known[folder] = governing
        return self._known[folder]


def _under(above: Governing, here: dict[str, Evidence]) -> Governing:
    strength = Strength(max(evidence.strength for evidence in here.values()))
    deciding = {
        path: e.expression for path, e in sorted(here.items()) if e.strength == strength and e.expression
    }
    if not deciding or (strength <= Strength.README and above.strength > strength):
        return above
    if strength == Strength.LICENSE_FILE:
        deciding = _choice_between(deciding, here) or deciding
    holders = (line for _, e in sorted(here.items()) for line in (e.copyright or "").splitlines())
    own = Governing(
        all_of(deciding.values()), tuple(deciding), "\n".join(dict.fromkeys(holders)) or None, strength
    )
    if strength != Strength.MANIFEST or not above.expression or above.strength < strength:
        return own
    expression = all_of([above.expression, *deciding.values()])
    if expression == above.expression:
        return above
    return above._replace(expression=expression, paths=above.paths + own.paths)


def _choice_between(files: dict[str, str], here: dict[str, Evidence]) -> dict[str, str]:
    """Two licence texts do not show that either will do, but a manifest's `MIT OR GPL-3.0` does."""

    def families(expression: str) -> set[str]:
        return set(map(family, ids_in(expression)))

    found = families(all_of(files.values()))
    return {
        path: expression
        for path, (_, strength, expression, _) in sorted(here.items())
        if strength == Strength.MANIFEST
        and expression
        and " OR " in expression
        and families(expression) == found
    }
