"""A list of repositories and owners, as in an opt-out list."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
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
        self.entries = set(names) - {""}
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

    def __contains__(self, repository: str) -> bool:
        name = repository.lower()
        stretches = set()
        for parts in {name, _REVISION.sub("", name)}:
            cut = parts.split("/")
            stretches |= {"/".join(cut[i:j]) for j in range(len(cut) + 1) for i in range(j)}
        return not self.entries.isdisjoint(stretches) or any(
            fnmatchcase(stretch, pattern) for pattern in self._patterns for stretch in stretches
        )
