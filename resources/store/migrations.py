"""All that is known about older stored formats. Each function may be applied twice."""

import re
from collections.abc import Callable
from typing import Any

from resources.digests import digest
from resources.discretion import discreet, discreet_transform
from resources.store.layout import MANIFESTS

Json = dict[str, Any]
Store = Any
"""Migrations see its records as plain JSON, since today's classes may not fit them."""

_OLD_CARD, _CARD, _PUBLISHED = "README.md", "_publish/README.md", "_meta/report.json"
_GENERATED = re.compile(
    r"^```+yaml\nname: .*?^```+\n|^(?:"
    r"(?:pretty_name|language|size_categories|tags|configs):[^\n]*\n(?:[- ] [^\n]*\n)*|---\n|\n|# \w+\n"
    r"|(?:> This output is|[\d,]+ documents?[ ,]|They come to|No document is left|[\d,]+ inputs? could not"
    r"|## Dataset (?:Structure|Creation)$|Each step's folder|`_removed/<step>/`|Languages: |Lengths: from"
    r"|\| Step \| Documents|\|---\|--:|\| \S+ \| [\d,]+ \||Built with python|- Inputs: "
    r"|- \S+: [^\n]*[0-9a-f]{40}|- \S+: signatures )[^\n]*\n)",
    re.MULTILINE | re.DOTALL,
)


def _catalog(catalog: Json, store: Store) -> Json:
    """Format 1 kept no digest of each shard's inputs, and named the input in the recipe's record."""
    pieces: dict[str, list[object]] = {}
    for source, record in sorted(catalog.get("inputs", {}).items()):
        shards, parts, start = record.get("shards", []), record.get("parts"), 0
        for index, shard in enumerate(shards):
            part = {"index": index, "count": len(shards), "first_position": start}
            pieces.setdefault(shard, []).append((source, record.get("sha256"), record.get("error"), part))
            start += parts[index].get("span", 0) if parts else 0
    digests = {shard: digest(found) for shard, found in pieces.items()}
    location = store.load_json("_meta/pipeline.json").get("inputs", {}).get("", "")
    return {"digests": digests, "location": location} | catalog


def _catalog_of_origins(catalog: Json, store: Store) -> Json:
    """Format 2 knew one input, and kept what is now its `Origin` at the top."""
    keys = ("location", "mounts", "reader", "passed_over", "unread")
    origin = {key: catalog.pop(key) for key in keys if key in catalog}
    return {"origins": {"": origin}} | catalog


def _record_of_origins(record: Json, store: Store) -> Json:
    """Format 2 named one input, and each step's one parent beside its shape."""
    if "input" in record:
        record["inputs"] = {"": record.pop("input")}
        for step in record["steps"]:
            step["shape"]["origins"] = {"": step.pop("parent")}
    return record


def _record(record: Json, store: Store) -> Json:
    """Format 1 kept secrets and local paths among the options, and no shapes."""
    ancestors: dict[str | None, list[str]] = {None: []}
    for step in record["steps"] if "input" in record else ():
        ancestors[step["name"]] = [*ancestors[step["parent"]], step["name"]]
        step["shape"] = step.get("shape") or _shape(step, ancestors[step["parent"]], store)
        step["options"] = discreet(step["options"], foreign=":" in step["transform"])
        step["transform"] = discreet_transform(step["transform"])
    return record


def _shape(step: Json, ancestors: list[str], store: Store) -> Json:
    """The stages that have manifests tell a step's kind."""
    name, parent = step["name"], [step["parent"], "shard"]
    built = {path.split("/")[3] for path in store.folder.list(f"{MANIFESTS}/{name}")}
    shard = {"input": {"scope": "same shard", "on": [parent]} if ancestors else {"scope": "inputs"}}
    corpus = {"corpus": {"scope": "all shards", "on": [parent, [name, "keys"]]}}
    stages: Json = {"shard": shard | ({} if ancestors else {"schema": {"scope": "fact"}})}
    if "keys" in built and step["gives_documents"]:
        decisions = {"decisions": {"scope": "same shard", "on": [[name, "decisions"]]}}
        stages = {"keys": shard, "decisions": shard | corpus, "shard": shard | decisions}
    elif "keys" in built:
        stages = {"keys": shard, "whole": corpus}
    elif built == {"whole"}:
        on = [[ancestor, "shard"] for ancestor in ancestors]
        stages = {"whole": {"corpus": {"scope": "all shards with their ledgers", "on": on}}}
    elif step["is_export"]:
        stages["whole"] = {}
    own = {cause: {"scope": "fact"} for cause in ("code", "options", "state")}
    gives = "documents" if step["gives_documents"] else "files" if step["is_export"] else "rows"
    return {"gives": gives, "stages": {stage: own | causes for stage, causes in stages.items()}}


RECORDS: dict[str, dict[int, Callable[[Json, Store], Json]]] = {
    "_meta/catalog.json": {1: _catalog, 2: _catalog_of_origins},
    "_meta/pipeline.json": {1: _record, 2: _record_of_origins},
}
"""By the format that each function starts from."""


def upgraded(path: str, content: Json, format: int, store: Store) -> Json:
    """Applied whenever such a record is read, so that an old output opens without being written to."""
    for start, upgrade in RECORDS[path].items():
        content = upgrade(content, store) if start >= format else content
    return content


def rewrite(store: Store, format: int) -> None:
    """Brings an output to today's format. The caller holds the lock, and notes the format last."""
    for path in RECORDS:
        if content := store.load_json(path):
            store.save_json(path, content)
    if format == 1:
        _list_files(store)
        _move_card(store)


def _list_files(store: Store) -> None:
    """Only manifests said which files are ours. Where they are lost, the layout tells."""
    steps = store.load_json("_meta/pipeline.json").get("steps", [])
    shards = store.load_json("_meta/catalog.json").get("digests", {})
    manifests = store.manifests()
    found = {path for manifest in manifests.values() for path in manifest.locations()}
    for step in steps:
        name, own = step["name"], [m for unit, m in manifests.items() if unit.step == step["name"]]
        if not own or not all(manifest.files or manifest.fingerprint for manifest in own):
            tables = {f"{name}/{shard}.parquet" for shard in [*shards, "word_counts"]}
            found |= tables & store.folder.list(name).keys()
            for folder in ("_removed", "export", "_meta/index"):
                found |= store.folder.list(f"{folder}/{name}").keys()
    store.note_files(found | store.noted_files())


def _move_card(store: Store) -> None:
    """It headed the whole output, and quoted the top words. What the user wrote into it moves along."""
    published = store.load_json(_PUBLISHED)
    if _OLD_CARD not in published.get("checksums", {}):
        return
    text = store.folder.read(_OLD_CARD).decode(errors="replace") if store.folder.stat(_OLD_CARD) else ""
    if "\n- dpk-assets\n" in (text := text.replace("\r\n", "\n")):
        text = re.sub(r"(?m)^Top words: .*\n", "", text)
        store.save_text(_CARD, text)
        published |= {"digest": "", "cards": ["".join(_GENERATED.findall(text))]}
        store.save_json(_PUBLISHED, published)
        store.folder.delete([_OLD_CARD])
    del published["checksums"][_OLD_CARD]
    store.save_json(_PUBLISHED, published)
