"""What `dpk run --dry-run` would find, worked out with no lock and no worker."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from resources.build import Build
from resources.graph.step import Node, Step
from resources.inputs.folders import input_file, sha256_of
from resources.store.catalog import source_prefix
from resources.store.manifest import WHOLE
from transforms.errors import UsageError

MOST_BYTES_COMPARED = 256_000_000
"""Of files that were written again at the same size. With more, they count as changed until a run."""


class Survey:
    """Make a new one when the build has changed."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self._troubles: dict[str, str | None] = {}
        self._waiting: dict[str, dict[str, str]] = {}

    def stale(self, node: Node) -> Mapping[str, str]:
        """Shard -> reason. All are stale where that cannot be known, as for want of a model."""
        trouble = next(filter(None, map(self._trouble, self._lineage(node))), None)
        try:
            if not trouble:
                return self.build.stale_shards(node)
        except UsageError as error:
            trouble = str(error)
        return dict.fromkeys([WHOLE, *self.build.plan.shards_of(node.step.name)], trouble)

    def to_do(self, node: Node) -> dict[str, str]:
        """Why the asset is not up to date, by shard or input."""
        if self._refusal:
            return {"inputs": f"No run can start, so the output keeps what it holds. {self._refusal}"}
        found = dict.fromkeys(self.build.catalog.withdrawn, "withdrawn, but its documents are still there")
        for source in (step for step in self._lineage(node) if not step.parents):
            found |= self._not_taken_in(source.origin)
        stale = self.stale(node)
        return {"all shards" if shard == WHOLE else shard: why for shard, why in stale.items()} | found

    def _lineage(self, node: Node) -> list[Step]:
        return self.build.graph.lineage(node.step, references=True)

    def _trouble(self, step: Step) -> str | None:
        if step.name not in self._troubles:
            self._troubles[step.name] = None
            try:
                self.build.graph.state(step)
            except UsageError as error:
                self._troubles[step.name] = str(error)
        return self._troubles[step.name]

    @cached_property
    def _refusal(self) -> str | None:
        try:
            self.build.check_intake()
        except UsageError as error:
            return str(error)
        return None

    def _not_taken_in(self, origin: str) -> dict[str, str]:
        if origin not in self._waiting:
            changes, prefix = self.build.changes(origin), source_prefix(origin)
            changed = changes.changed.keys() - self._only_touched(origin)
            self._waiting[origin] = {
                **{prefix + path: "new or changed, and not taken in yet" for path in sorted(changed)},
                **{prefix + path: "deleted, but its documents are still there" for path in changes.deleted},
            }
        return self._waiting[origin]

    def _only_touched(self, origin: str) -> set[str]:
        known, folder = self.build.catalog.inputs_of(origin), self.build.inputs[origin].folder
        alike = {
            path: info
            for path, info in self.build.changes(origin).changed.items()
            if path in known and known[path].size == info.size
        }
        same = set()
        for path, info in alike.items() if sum(i.size for i in alike.values()) < MOST_BYTES_COMPARED else ():
            with suppress(OSError):
                if sha256_of(input_file(folder, path, info.size, info.folder)) == known[path].sha256:
                    same.add(path)
        return same
