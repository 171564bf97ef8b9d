"""What the pods of a pipeline are given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Pods:
    image: str
    cpus: int
    memory: str
    secrets: Sequence[tuple[str, str]]
    """Secrets' names and keys. Each key becomes the environment variable of its name."""
    volumes: Mapping[str, str]
    """Claim -> the path at which it is mounted."""
