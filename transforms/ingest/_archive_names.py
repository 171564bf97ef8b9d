"""Tells by their names which files of an input folder are archives, and which others hold data."""

import posixpath
import re
from collections.abc import Sequence

from transforms.shared.languages import UNKNOWN, language_of, linguist_table
from transforms.source import Choice

ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar(\.(gz|zstd?|bz2|xz))?|tgz|tzst|tbz2?|txz)\Z", re.IGNORECASE)
_OTHER_ARCHIVES = (
    "7z|rar|zipx|cab|iso|dmg|cpio|lzh|lha|arj|sit|sitx|squashfs|wim|xar|bundle|taz|tb2|tlz|tzo|"
    "gz|gzip|zstd?|bz2|xz|lz|lz4|lzma|lzo|br|sz|z|whl|egg|conda|jar|war|aar|crate|gem|nupkg|vsix|deb|rpm"
)
_TABLES = "parquet|arrow|feather|avro|orc|jsonl|ndjson"
_CAUSES = {
    r"\.(zip|tar|tgz|gz|zst|bz2|xz|7z|rar)\.(\d+|(part[-_]?)?a[a-z]|part[-_]?\d+)|\.[zr]\d\d": (
        "it is a numbered piece or copy of an archive. Join the pieces into one .zip or .tar.gz file"
    ),
    r"\.(zip|tar|tgz|gz|zst|bz2|xz)\.(part|partial|download)|\.crdownload": (
        "it is an unfinished download. Download it again"
    ),
    r"(^|/)(main|master|HEAD|tarball|zipball|download|v?\d+(\.\d+)+|[0-9a-f]{40})|\.(zip|tgz|gz)[?@]\w+=.*": (
        "it is named like a download of an archive, but lacks the suffix. Add .zip or .tar.gz"
    ),
    rf"\.({_TABLES})(\.\w+)?": "it is a table, which a recipe that starts with `documents` reads. Use one",
    rf"\.({_OTHER_ARCHIVES})|\.(zip|tar|tgz|gz)\.(gpg|age|enc|bak|old)": (
        "only zip and tar archives with their usual suffixes are read. Pack its files as .zip or .tar.gz"
    ),
}
_UNREAD = {re.compile(rf"({pattern})\Z", re.IGNORECASE): cause for pattern, cause in _CAUSES.items()}
_OR_LEAVE_OUT = ", or leave it out with a pattern such as -i 'repos/**/*.zip'."
# What systems, tools and downloads leave in any folder.
_NO_DATA = re.compile(
    r"""(^|/)(\.|__MACOSX/|@eaDir/)
      | (^|/)(readme|licen[cs]e|copying|notice|(md5|sha\d*|b[23]|check)sums?)(\.(txt|md|rst))?\Z
      | (^|/)(thumbs\.db|desktop\.ini|_SUCCESS)\Z
      | \.((md5|sha\d*)(sum)?|asc|sig|log(\.\d+)?(\.gz)?)\Z""",
    re.IGNORECASE | re.VERBOSE,
)
# Beside archives, files of these kinds describe them: a list of repositories, say.
_NOTES = {UNKNOWN, "Text", "Markdown", "reStructuredText", "Checksums", "CSV", "TSV", "JSON", "YAML", "TOML"}


def is_archive(path: str) -> bool:
    # macOS keeps a file's attributes in a twin whose name begins so.
    return bool(ARCHIVE_SUFFIX.search(path)) and not posixpath.basename(path).startswith("._")


def choose_archives(paths: Sequence[str]) -> Choice:
    archives = [path for path in paths if is_archive(path)]
    with_archives = {"", *(folder for path in archives for folder in _folders_above(path))}
    unread, loose = {}, []
    for path in paths:
        if is_archive(path) or _NO_DATA.search(path):
            continue
        folder, name = posixpath.split(path)
        if folder not in with_archives:
            loose.append(path)
        elif cause := _cause(name):
            unread[path] = cause + _OR_LEAVE_OUT
        elif language_of(name, linguist_table()) not in _NOTES:
            loose.append(path)
    # A folder of other archives alone gets their own advice, not that for a checkout.
    if all(_cause(path) for path in loose):
        unread |= {path: f"{_cause(path)}{_OR_LEAVE_OUT}" for path in loose}
    else:
        unread = {next(path for path in loose if not _cause(path)): _not_packed(loose)} | unread
    return Choice(archives, unread)


def _cause(name: str) -> str | None:
    return next((cause for pattern, cause in _UNREAD.items() if pattern.search(name)), None)


def _folders_above(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def _not_packed(paths: Sequence[str]) -> str:
    """One cause for all, since a checkout has thousands of files."""
    places = list(dict.fromkeys("".join(path.partition("/")[:2]) for path in paths))
    named = ", ".join(places[:5]) + (f" and {len(places) - 5:,} more" if len(places) > 5 else "")
    return (
        f"{len(paths):,} file(s) lie outside any archive ({named}), and plain folders are not read. "
        "Pack each repository (`git -C NAME archive -o ../NAME.zip HEAD`, or `zip -r NAME.zip NAME`), "
        "and give the archives alone, as with -i 'repos/*.zip'."
    )
