"""Where things lie in an output folder."""

from resources.store.manifest import Unit

FORMAT_FILE = "_meta/format.json"
FILES_FILE = "_meta/files.json"
LOCK_FILE = "_meta/lock"
MANIFESTS = "_meta/manifests"
SIDE = "_meta/side"
TEMPORARY = "_meta/tmp"
OWN_FOLDERS = ("export", "_meta", "_publish", "_removed")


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


def group_digests_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/group_digests/{shard}.parquet"


def prepared_path(step: str) -> str:
    return f"{SIDE}/{step}.arrow"


def side_record_path(step: str) -> str:
    return f"{SIDE}/{step}.json"


def reads_path(unit: Unit) -> str:
    return f"_meta/reads/{unit.step}/{unit.stage}/{unit.shard}.json"


def manifest_path(unit: Unit) -> str:
    return f"{MANIFESTS}/{unit.step}/{unit.stage}/{unit.shard}.json"
