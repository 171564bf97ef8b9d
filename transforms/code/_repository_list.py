"""A list of repositories and owners, as in an opt-out list."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Self

from transforms.errors import UsageError
from transforms.shared.reading import encoding_of

_HOST = re.compile(r"^(?:\w+://[^/]+/|git@[^:]+:|(?:www\.)?(?:github\.com|gitlab\.com)/|@)")
# What a download adds to a repository's name: a branch, a version or a commit.
_REVISION = re.compile(r"-(?:main|master|trunk|develop|head|v?\d+\.\d.*|[0-9a-f]{7,40})$")


class RepositoryList:
    """An entry matches whole parts of a name, in any case: `acme` matches `acme/parser` and `mirror/acme`."""

    def __init__(self, entries: Iterable[str]) -> None:
        names = (_HOST.sub("", entry.strip().lower()).strip("/").removesuffix(".git") for entry in entries)
        self.entries = {name.replace("_", "-") for name in names if name}
        self._patterns = [entry for entry in self.entries if "*" in entry or "?" in entry]

    @classmethod
    def read(cls, entries: list[str], path: str | None) -> Self:
        if not path:
            return cls(entries)
        try:
            data = Path(path).read_bytes()
            lines = data.decode(encoding_of(data, surely_text=True)).removeprefix("\ufeff").splitlines()
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot read {path} as UTF-8 text: {error}") from error
        return cls([*entries, *(re.sub(r"(?:^|\s)#.*", "", line) for line in lines)])

    @cached_property
    def _without_folder(self) -> set[str]:
        pairs = (entry.split("/") for entry in self.entries if entry.count("/") == 1)
        return {
            name for owner, own in pairs for name in (own, *(owner + gap + own for gap in ("-", "--", "+")))
        }

    def may_hold(self, repository: str) -> bool:
        """Also for an input in no owner's folder: `parser` and `acme-parser` may both be `acme/parser`."""
        name = repository.lower().replace("_", "-")
        return repository in self or not self._without_folder.isdisjoint({name, _REVISION.sub("", name)})

    def __contains__(self, repository: str) -> bool:
        name = repository.lower().replace("_", "-")
        stretches = set()
        for parts in {name, _REVISION.sub("", name)}:
            cut = parts.split("/")
            stretches |= {"/".join(cut[i:j]) for j in range(len(cut) + 1) for i in range(j)}
        return not self.entries.isdisjoint(stretches) or any(
            fnmatchcase(stretch, pattern) for pattern in self._patterns for stretch in stretches
        )
