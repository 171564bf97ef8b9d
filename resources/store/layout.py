"""Where things lie in an output folder."""

import re

from resources.store.manifest import Unit

FORMAT_FILE = "_meta/format.json"
FILES_FILE = "_meta/files.json"
LOCK_FILE = "_meta/lock"
MANIFESTS = "_meta/manifests"
SIDE = "_meta/side"
TEMPORARY = "_meta/tmp"
OWN_FOLDERS = ("export", "_meta", "_publish", "_removed")
ROLE_WORD = re.compile(
    r"(?<![A-Za-z])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?|metadata)(?![A-Za-z])"
)
"""`datasets` takes a file with such a word for a split, and then leaves out the rest of its folder."""


def shard_prefix(origin: str) -> str:
    """How the shards of a named input begin. No other part of a shard's key holds two hyphens."""
    return ROLE_WORD.sub(r"\g<0>set", origin) + "--" if origin else ""


def is_shard_of(shard: str, origin: str) -> bool:
    return "".join(shard.rpartition("--")[:2]) == shard_prefix(origin)


def rows_path(step: str, shard: str) -> str:
    return f"{step}/{shard}.parquet"


def ledger_folder(step: str) -> str:
    return f"_removed/{step}"


def export_folder(step: str) -> str:
    return f"export/{step}"


def keys_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/keys/{shard}.arrow"


def decisions_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/decisions/{shard}.parquet"


def ties_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/ties/{shard}.parquet"


def order_path(step: str, file: str) -> str:
    """Lists the documents of an export's file that is not in corpus order."""
    return f"_meta/index/{step}/order/{file}.parquet"


def prepared_path(step: str) -> str:
    return f"{SIDE}/{step}.arrow"


def side_record_path(step: str) -> str:
    return f"{SIDE}/{step}.json"


def reads_path(unit: Unit) -> str:
    return f"_meta/reads/{unit.step}/{unit.stage}/{unit.shard}.json"


def manifest_path(unit: Unit) -> str:
    return f"{MANIFESTS}/{unit.step}/{unit.stage}/{unit.shard}.json"
