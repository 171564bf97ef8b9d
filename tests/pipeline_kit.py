"""Runs whole recipes in tests, and reads what they stored."""

import io
import json
import pickle
import struct
import subprocess
import sys
import zipfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet as pq

from dpk_assets.recipe.bound import bind
from dpk_assets.recipe.trial import as_trial
from dpk_assets.run import finish, prepared
from resources.runtimes.base import Executor, attempt

CORPUS_ORDER = [("dpk_source", "ascending"), ("dpk_position", "ascending")]


class InProcess(Executor):
    """Runs tasks here, one by one. They are pickled as they would be for a worker."""

    def executor(self):
        return self

    def map(self, function, tasks, needs):
        for index, task in enumerate(tasks):
            yield index, attempt(*pickle.loads(pickle.dumps((function, task))))

    def close(self):
        pass


def build(recipe, input=None, output=None, *, until=None, limit=None, **keywords):
    """`Pipeline.materialize()` less Dagster and worker processes, which take seconds to start."""
    binding = replace(bind(recipe, input, output, **keywords), runtime=InProcess())
    binding = as_trial(binding, limit) if limit else binding
    with prepared(binding, until, writer=True) as (session, steps):
        for node in session.stale_nodes(steps):
            if session.run(node):
                break
        return finish(session, steps)


def dpk(*arguments, **keywords):
    """The real command."""
    command = [Path(sys.executable).with_name("dpk"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **keywords)


def rows(output, asset):
    """An asset's table; in corpus order if its rows are documents."""
    table = pq.read_table(Path(output, asset))
    chunks = [("dpk_chunk", "ascending")] * ("dpk_chunk" in table.schema.names)
    return table.sort_by(CORPUS_ORDER + chunks) if "dpk_position" in table.schema.names else table


def ledger(output, asset):
    return rows(output, f"_removed/{asset}")


def dataset(output):
    """Every asset, ledger and export, for comparing two outputs."""
    output = Path(output)
    folders = [*output.glob("[!_]*/"), *output.glob("_removed/*/")]
    names = [str(folder.relative_to(output)) for folder in folders if folder.name != "export"]
    tables = {name: rows(output, name).to_pylist() for name in names}
    return tables | {f"export/{folder.name}": exported(folder) for folder in output.glob("export/*/")}


def exported(folder):
    """An export's rows, lines or sequences. How they fall into files may follow the shards."""
    if (listing := folder / "data_path.txt").exists():
        return sorted(each for prefix in listing.read_text().splitlines() for each in _sequences(prefix))
    found = {}
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        if file.suffix == ".txt":
            found["lines"] = sorted([*found.get("lines", []), *file.read_text().splitlines()])
        else:
            found[file.name] = (
                pq.read_table(file).to_pylist() if file.suffix == ".parquet" else file.read_bytes()
            )
    return found


def _sequences(prefix):
    index, tokens = Path(f"{prefix}.idx").read_bytes(), Path(f"{prefix}.bin").read_bytes()
    (count,) = struct.unpack_from("<Q", index, 18)
    starts = struct.unpack_from(f"<{count}q", index, 34 + 4 * count)
    return [tokens[start:end] for start, end in pairwise([*starts, len(tokens)])]


def files_holding(folder, text):
    """The files below a folder in which a text can be read, compressed in Parquet or not."""

    def content(file):
        return (
            str(pq.read_table(file).to_pylist()).encode() if file.suffix == ".parquet" else file.read_bytes()
        )

    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(file.relative_to(folder)) for file in files if text.encode() in content(file))


def zip_bytes(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name, (2024, 1, 1, 0, 0, 0)), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def write_zip(path, members):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(zip_bytes(members))


def write_texts(path, texts, column="contents"):
    """One JSON Lines input."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps({column: text}) + "\n" for text in texts))
