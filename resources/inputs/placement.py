"""Gives inputs their shards: one each for a handful, packs for many, and parts for a large one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from itertools import count
from pathlib import PurePosixPath

from resources.storage import FileInfo
from resources.store.catalog import Catalog
from resources.store.layout import ROLE_WORD, is_shard_of, shard_prefix
from transforms.source import Extent

AUTOMATIC = 0
"""As a shard size: the usual one, doubled until the inputs make at most `MOST_SHARDS`."""
USUAL_SHARD_SIZE, MOST_SHARDS = 64_000_000, 2000
SPARE_SHARDS = 16
"""How many shards may hold less than the shard size. Each costs Dagster events at every step."""
SMALLEST_SPREAD_BYTES = 16 << 20
"""Packs are left part-full to give more workers something to do, but not emptier than this."""


def place(
    catalog: Catalog, origin: str, changed: Mapping[str, tuple[FileInfo, Extent]], shard_size: int
) -> None:
    """Enter new and changed inputs. One keeps its shards unless it now needs another number of them."""
    homeless, full = {}, shard_size or USUAL_SHARD_SIZE
    shard_size = shard_size or _suiting(catalog, changed)
    for source, (info, extent) in changed.items():
        old = catalog.inputs.get(source)
        record = catalog.enter(source, origin, info, extent.bytes)
        parts = max(1, min(extent.max_parts, extent.bytes // shard_size))
        same_weight = old and old.weight == extent.bytes and len(old.shards) <= max(1, extent.max_parts)
        if old and (same_weight or len(old.shards) == parts) and not ROLE_WORD.search(old.shards[0]):
            record.shards = old.shards
        else:
            homeless[source] = parts
            catalog.vacated += old.shards if old else []
    _Placer(catalog, origin, shard_size, full).place(homeless)


def _suiting(catalog: Catalog, changed: Mapping[str, tuple[FileInfo, Extent]]) -> int:
    weights = {source: record.weight for source, record in catalog.inputs.items()}
    total = sum((weights | {source: extent.bytes for source, (_, extent) in changed.items()}).values())
    return USUAL_SHARD_SIZE << (max(0, total - 1) // (USUAL_SHARD_SIZE * MOST_SHARDS)).bit_length()


class _Placer:
    def __init__(self, catalog: Catalog, origin: str, shard_size: int, full: int) -> None:
        """A shard that weighs `full` takes no more, even if new ones have since become larger."""
        self.catalog, self.shard_size, self.full, self.prefix = (
            catalog,
            shard_size,
            full,
            shard_prefix(origin),
        )
        self.weights: Counter[str] = Counter()
        for record in catalog.inputs_of(origin).values():
            for shard in record.shards:
                self.weights[shard] += record.weight // len(record.shards)
        self.taken = {shard.lower() for shard in self.weights}
        catalog.packs = [
            pack for pack in catalog.packs if pack in self.weights or not is_shard_of(pack, origin)
        ]

    def place(self, parts: Mapping[str, int]) -> None:
        inputs = self.catalog.inputs
        small = [source for source in sorted(parts) if inputs[source].weight < self.shard_size]
        # One spare shard is held back for the pack that is being filled.
        spare = SPARE_SHARDS - 1 - sum(weight < self.full for weight in self.weights.values())
        packed = small if len(small) > spare else []
        for source in sorted(parts.keys() - set(packed)):
            stem = self.prefix + _stem(source)
            names = [stem] if parts[source] == 1 else [f"{stem}-{i:04d}" for i in range(parts[source])]
            inputs[source].shards = [self._unique(name) for name in names]
        if packed:
            self._pack(packed, spare)

    def _pack(self, sources: list[str], spare: int) -> None:
        total = sum(self.catalog.inputs[source].weight for source in sources)
        fill = self.shard_size
        if (spread := min(spare // 2, total // SMALLEST_SPREAD_BYTES)) > 1:
            fill = min(fill, -(-total // spread))
        # All that a pack holds is redone with it, so a heavy one stays closed while there are spare shards.
        heaviest = min(fill, max(total, SMALLEST_SPREAD_BYTES // 4)) if spare > 0 else fill
        open_packs = sorted(
            (
                p
                for p in self.catalog.packs
                if p in self.weights and self.weights[p] < min(heaviest, self.full)
            ),
            key=self.weights.__getitem__,
        )
        numbers = (f"{self.prefix}pack-{number:05d}" for number in count())
        pack = None
        for source in sources:
            if pack is None or self.weights[pack] >= fill:
                pack = (
                    open_packs.pop(0)
                    if open_packs
                    else self._new_pack(next(n for n in numbers if n.lower() not in self.taken))
                )
            self.catalog.inputs[source].shards = [pack]
            self.weights[pack] += self.catalog.inputs[source].weight

    def _new_pack(self, name: str) -> str:
        self.catalog.packs.append(self._unique(name))
        return name

    def _unique(self, name: str) -> str:
        candidates = (name if n == 1 else f"{name}-{n}" for n in count(1))
        key = next(candidate for candidate in candidates if candidate.lower() not in self.taken)
        self.taken.add(key.lower())
        return key


def _stem(source: str) -> str:
    """The file's name less its suffixes, in characters that Dagster and every file system take."""
    name = re.sub(r"(\.[A-Za-z][A-Za-z0-9]{0,7}){1,2}$", "", PurePosixPath(source).name)
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", ascii_name)[:60].strip("-_") or "input"
    stem = ROLE_WORD.sub(r"\g<0>set", stem)
    return f"{stem}-file" if re.fullmatch(r"(?i)con|prn|aux|nul|com\d|lpt\d", stem) else stem
