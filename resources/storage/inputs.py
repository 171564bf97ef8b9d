"""The folders of a recipe's inputs, seen as one in which each named input is a subfolder."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from resources.storage.folder import Folder, Item, Result


@dataclass(frozen=True)
class InputFolders:
    by_name: tuple[tuple[str, Folder], ...]

    @classmethod
    def of(cls, folders: Mapping[str, Folder]) -> Self:
        return cls(tuple(folders.items()))

    def __getitem__(self, name: str) -> Folder:
        return dict(self.by_name)[name]

    def locate(self, path: str) -> str:
        """The whole path or URL of one that starts as `dpk_source` does."""
        folders, (name, _, rest) = dict(self.by_name), path.partition("/")
        if name and name in folders:
            return folders[name].locate(rest)
        if "" not in folders:
            raise FileNotFoundError(f"There is no input '{name}'")
        return folders[""].locate(path)

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        slowest = max((folder for _, folder in self.by_name), key=lambda folder: "://" in folder.url)
        return slowest.each(function, items)
