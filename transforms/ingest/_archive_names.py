"""Tells by their names which files of an input folder are archives, and which others hold data."""

import posixpath
import re

from transforms.shared.languages import UNKNOWN, language_of, linguist_table

ARCHIVE_SUFFIX = re.compile(r"\.(zip|whl|tar(\.(gz|zstd?|bz2|xz))?|tgz|tzst|tbz2?|txz)\Z", re.IGNORECASE)
_OTHER_ARCHIVES = (
    "7z|rar|zipx|cab|iso|dmg|cpio|lzh|lha|arj|sit|sitx|squashfs|wim|xar|bundle|taz|tb2|tlz|tzo|"
    "gz|gzip|zstd?|bz2|xz|lz|lz4|lzma|lzo|br|sz|z|egg|conda|jar|war|aar|crate|gem|nupkg|vsix|deb|rpm"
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
        "only zips, wheels and tar archives with their usual suffixes are read. Unpack it into a folder"
    ),
}
_UNREAD = {re.compile(rf"({pattern})\Z", re.IGNORECASE): cause for pattern, cause in _CAUSES.items()}
OR_LEAVE_OUT = ", or leave it out with a pattern such as -i 'repos/**/*.zip'."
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


def is_no_data(path: str) -> bool:
    return bool(_NO_DATA.search(path))


def is_source(path: str) -> bool:
    return not is_no_data(path) and language_of(posixpath.basename(path), linguist_table()) not in _NOTES


def cause_of(path: str) -> str | None:
    """Why a file that seems to hold data is not read."""
    return next((cause for pattern, cause in _UNREAD.items() if pattern.search(path)), None)
