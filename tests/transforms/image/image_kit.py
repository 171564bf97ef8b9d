"""Data-Juicer's recorded image rows, less those that are judged otherwise here on purpose."""

from pathlib import Path

from tests.data_juicer_kit import recorded, write_lines
from tests.transform_kit import conformance

# It drops the alpha channel, and fills in a truncated file.
SEEN_OTHERWISE = {"alpha.png", "truncated.jpg"}


def comparable(name, folder, *, scored=True):
    """Writes a copy with absolute paths. Returns its stem, which serves as a name for `recorded`."""
    kept = []
    for row, result in zip(*recorded(name), strict=True):
        images = [conformance("data-juicer") / path for path in row["image"] or []]
        # It does not score a caption that has no image token.
        unscored = scored and images and "<__dj__image>" not in row["input"]
        if not unscored and SEEN_OTHERWISE.isdisjoint(path.name for path in images):
            kept.append((row | {"image": row["image"] and list(map(str, images))}, result))
    for suffix, lines in zip(("jsonl", "expected.jsonl"), zip(*kept, strict=True), strict=True):
        write_lines(Path(folder, f"{name}.{suffix}"), lines)
    return str(Path(folder, name))
