"""Tells, from names alone, which files are inputs, which are no data, and which are data left unread."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from transforms.ingest._documents.files import Suffixes
from transforms.shared.languages import UNKNOWN, language_of, linguist_table
from transforms.source import Choice


def _dotted(words: str) -> frozenset[str]:
    return frozenset(f".{word}" for word in words.split())


PARQUET, ARROW = _dotted("parquet parq pq"), _dotted("arrow arrows feather ipc")
JSON, CSV = _dotted("jsonl ndjson jsonlines jl json"), _dotted("csv tsv tab")
_MARKDOWN = _dotted("md markdown mdx")
PAGES = _MARKDOWN | _dotted("txt text rst")
TABLES = PARQUET | ARROW | JSON | CSV

_MEDIA = _dotted(
    "jpg jpeg jpe jfif png apng gif webp bmp tif tiff svg ico avif heic heif jxl jp2 ppm pgm pbm pnm tga psd "
    "wav mp3 flac ogg opus m4a aac mp4 m4v mkv webm mov avi ttf otf woff woff2 eot"
)
_HOUSEKEEPING = _dotted(
    "yaml yml toml ini cfg conf lock log crc md5 sha1 sha256 sha512 sig asc idx index cff bib css pyc url lnk"
)
_BACKUPS = _dotted("bak bk backup old orig rej swp swo tmp temp save")
# Linguist has a language for some of these, but beside a dataset they are its data.
_OTHER_DATA = _dotted("orc pkl html htm xhtml xml sql tex rtf org adoc srt vtt conllu eml mbox geojson json5")
_SCRIPTS = _dotted("py ipynb sh bat ps1 r js scss") | {""}
_ARCHIVES = _dotted("tar tgz tbz2 txz 7z rar")
_TOOLS_FOLDERS = {"_meta", "_removed", "_temporary", "__MACOSX", "__pycache__", "_spark_metadata"}
_TOOLS_FILE = re.compile(
    r"metadata\.json|dataset[_-](infos?|dict|metadata)\.json|croissant\.json|datapackage\.json|thumbs\.db"
    r"|_(success|metadata|common_metadata|committed|started)(_\w+)?|(md5|sha\d+|check)sums?(\.txt)?"
    r"|.*~|#.*#|~\$.*|.*_\$folder\$",
    re.IGNORECASE,
)
_CARDS = "readme|licen[cs]e|copying|copyright|notice|citation|changelog|authors|datasheet|dataset_card"
# In capitals, a name may go on: `LICENSE-MIT` is a licence, and `license-plates.txt` is not.
_CARD = re.compile(rf"(({_CARDS.upper()})[-_.].*|(?i:({_CARDS})(\.\w+)?|requirements\.txt))")
_MOST_HELPER_SCRIPTS = 3
_WAY_OUT = "To leave it out, name the formats to read in the option `suffixes`, or give a glob as the input"


def is_wanted(path: str, suffixes: Collection[str]) -> bool:
    found = Suffixes.of(path)
    chosen = not suffixes or found.format in suffixes or str(found) in suffixes
    return chosen and (found.format in TABLES or found.format in PAGES) and not _is_no_data(path)


def choose(paths: Sequence[str], suffixes: Collection[str]) -> Choice:
    present = set(paths)
    data = [path for path in paths if not _is_no_data(path) and not _is_sidecar(path, present)]
    inputs = [path for path in data if is_wanted(path, suffixes)]
    others = sorted(set(data).difference(inputs))
    cards = set(_cards(inputs))
    inputs = [path for path in inputs if path not in cards]
    if suffixes:
        # Only what was asked for and is out of reach, such as `.jsonl.lz4`, is missed.
        others = [path for path in others if Suffixes.of(path.rpartition(".")[0]).format in suffixes]
        others = [path for path in others if not is_wanted(path, ())]
    unread = _unread([path for path in others if not _is_card(path)], inputs)
    if not suffixes:
        unread |= _in_delta_tables(paths, inputs)
    return Choice([path for path in inputs if path not in unread], unread)


def _is_no_data(path: str) -> bool:
    names, found = path.split("/"), Suffixes.of(path).format
    return (
        any(found in kinds for kinds in (_MEDIA, _HOUSEKEEPING, _BACKUPS))
        or any(name.startswith(".") or name in _TOOLS_FOLDERS for name in names)
        or bool(_TOOLS_FILE.fullmatch(names[-1]))
    )


def _is_sidecar(path: str, present: Collection[str]) -> bool:
    """What `save_to_disk` and `map` leave beside the rows, and DVC's stand-in for a file that is there."""
    name = path.rpartition("/")[2]
    if name == "state.json" or (name.startswith("cache-") and name.endswith(".arrow")):
        folder = path.removesuffix(name)
        return f"{folder}state.json" in present and f"{folder}dataset_info.json" in present
    return name.endswith(".dvc") and path.removesuffix(".dvc") in present


def _is_card(path: str) -> bool:
    return bool(_CARD.fullmatch(path.rpartition("/")[2])) and Suffixes.of(path).format not in TABLES


def _cards(inputs: Sequence[str]) -> Iterator[str]:
    """A README or licence describes the data beside it. Among Markdown pages, it is one more page."""
    named = set(filter(_is_card, inputs))
    below: Counter[tuple[str, bool]] = Counter()
    for path in inputs if named else ():
        if path not in named:
            folder, is_markdown = path, Suffixes.of(path).format in _MARKDOWN
            while folder:
                folder = folder.rpartition("/")[0]
                below[folder, is_markdown] += 1
    for path in named:
        folder = path.rpartition("/")[0]
        while folder and not (below[folder, True] or below[folder, False]):
            folder = folder.rpartition("/")[0]
        pages, rest = below[folder, True], below[folder, False]
        if (pages or rest) and not (Suffixes.of(path).format in _MARKDOWN and pages > rest):
            yield path


def _unread(others: Sequence[str], inputs: Sequence[str]) -> dict[str, str]:
    unread, code = {}, []
    for path in others:
        found = Suffixes.of(path)
        if found.format in _ARCHIVES or found.compression == ".zip":
            unread[path] = f"it is an archive. Unpack it, or use `code2parquet` for source code. {_WAY_OUT}"
        elif _is_code(path):
            code.append(path)
        else:
            unread[path] = (
                f"`documents` does not read {str(found) or 'such'} files. Convert it to Parquet, JSON Lines, "
                f"CSV or text, or give it the suffix of its format. {_WAY_OUT}"
            )
    # A dataset may come with the scripts that made it, and a manual with one that builds it.
    tables = sum(Suffixes.of(path).format in TABLES for path in inputs) if code else 0
    few = len(code) <= (max(_MOST_HELPER_SCRIPTS, tables) if tables else len(inputs) // 2)
    if not (few and all(Suffixes.of(path).format in _SCRIPTS for path in code)):
        cause = (
            "its name is that of source code, which `documents` does not read. Pack each repository as a zip "
            f"or tar archive and start with `code2parquet`, as the recipe `code` does. {_WAY_OUT}"
        )
        unread |= dict.fromkeys(code, cause)
    return unread


def _is_code(path: str) -> bool:
    found = Suffixes.of(path)
    if found.compression or found.format in _OTHER_DATA or path[-1].isdigit():
        return False
    return language_of(path.rpartition("/")[2], linguist_table()) != UNKNOWN


def _in_delta_tables(paths: Sequence[str], inputs: Sequence[str]) -> dict[str, str]:
    roots = tuple(
        {f"/{path}".partition("/_delta_log/")[0] + "/" for path in paths if "/_delta_log/" in f"/{path}"}
    )
    cause = (
        "it is part of a Delta Lake table, whose files hold deleted and outdated rows too. "
        "Export the table as plain Parquet"
    )
    return {path: cause for path in inputs if f"/{path}".startswith(roots)}
