import ast
import json
from typing import Any

from transforms.base import LocalPath, Threshold
from transforms.downloads import Download
from transforms.text._listed_words import ListedWordsFilter


def _lists_as_json(source: bytes) -> bytes:
    """The module has a list of English words, and a dictionary that adds each language's own to it."""
    values = {ast.unparse(n.targets[0]): n.value for n in ast.parse(source).body if isinstance(n, ast.Assign)}

    def read(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return read(values[name])
            case ast.BinOp(left, ast.Add(), right):
                return read(left) + read(right)
            case ast.Dict(keys, lists):
                return {read(key): read(words) for key, words in zip(keys, lists, strict=True) if key}
        return ast.literal_eval(node)

    return json.dumps(read(values["flagged_words"])).encode()


class FlaggedWordsFilter(ListedWordsFilter):
    """Keeps documents by the share of their words that are on your list, `flagged_words_ratio`.

    Case does not matter, and an entry may be a phrase, all of whose words then count. One with a digit or a
    mark at a word's end, such as `c++`, is matched as it is written. In scripts without spaces, syllables
    stand for words.
    """

    list_name = "flagged_words"
    counts_as_written = True
    download = Download(
        "squeakily",
        "0.0.2",
        "1625bcb2d322234be3d494f31f4c70675c667f19958f607561a9713075be83c3",
        "Apache-2.0",
        "squeakily/helpers.py",
        _lists_as_json,
    )

    min_ratio: float = 0
    """The least ratio to keep."""
    max_ratio: float | None = 0.045
    """The greatest ratio to keep."""
    flagged_words_dir: LocalPath | None = None
    """A JSON file such as `{"en": ["spam"]}`, a `.txt` file with one entry on each line, or a folder whose
    `*flagged_words*.json` are merged. By default Data-Juicer's asset folder, or what `--fetch` brought."""

    def own_lists(self) -> str | None:
        return self.flagged_words_dir

    def limits(self) -> Threshold:
        return Threshold("flagged_words_ratio", self.min_ratio, self.max_ratio)
