"""Whole runs from and to S3."""

import io
import json
import os
import random
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from dpk_assets import BuildFailed, UsageError
from tests.pipeline_kit import build, dataset, dpk, ledger, write_zip, zip_bytes
from tests.resources.runtimes.runtime_kit import write_prose, write_troubled
from tests.resources.storage.proxy import proxy
from tests.s3_kit import ACCESS_KEY, SECRET_KEY
from tests.servers import wait_until

pytestmark = pytest.mark.slow

DEDUP = {"steps": ["documents", "ededup", "fdedup", "profiler"]}


def computed(summary):
    return {step.name: step.shards_computed for step in summary.steps}


def test_changes_redo_what_they_would_on_a_disk(bucket, tmp_path):
    inputs, source, output = write_prose(tmp_path / "in"), f"{bucket.url}/in", f"{bucket.url}/out"

    def run_on_both(turn):
        bucket.upload(inputs, "in")
        on_s3 = computed(build(DEDUP, source, output))
        assert on_s3 == computed(build(DEDUP, inputs, tmp_path / "out"))
        assert dataset(bucket.download("out", tmp_path / turn)) == dataset(tmp_path / "out")
        assert not bucket.keys("out/_meta/tmp/")
        return on_s3

    assert run_on_both("first")["documents"] == 3
    assert not any(run_on_both("uploaded again").values())

    (inputs / "a.jsonl").unlink()
    bucket.delete("in/a.jsonl")
    (inputs / "d.jsonl").write_text('{"contents": "new"}\n')
    assert run_on_both("one gone, one new")["documents"] == 1

    bucket.put("out/ededup/b.parquet", b"damaged")
    (tmp_path / "out/ededup/b.parquet").write_bytes(b"damaged")
    assert run_on_both("damaged") == {"documents": 0, "ededup": 1, "fdedup": 0, "profiler": 0}


@pytest.mark.parametrize(("location", "documents"), [("", 3), ("/in/a.jsonl", 1), ("/*/[ab].jsonl", 2)])
def test_the_input_may_be_a_bucket_a_file_or_a_pattern(bucket, tmp_path, location, documents):
    for name in "abc":
        bucket.put(f"in/{name}.jsonl", b'{"contents": "text"}')
    assert build({"steps": ["documents"]}, bucket.url + location, tmp_path)["documents"].rows_out == documents


def test_a_missing_bucket_or_input_is_a_wrong_call(bucket, tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        build("noop", f"{bucket.url}/nothing", tmp_path / "out")
    with pytest.raises(UsageError, match="NoSuchBucket"):
        build("noop", "s3://no-such-bucket/in", tmp_path / "out")
    with pytest.raises(UsageError, match="NoSuchBucket"):
        build("noop", write_prose(tmp_path / "in"), "s3://no-such-bucket/out")


def test_images_are_found_beside_their_documents(bucket, tmp_path):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "png")
    bucket.put("images/a.png", picture.getvalue())
    records = [{"contents": "a", "images": [f"../images/{name}.png"]} for name in ("a", "gone")]
    bucket.put("in/a.jsonl", "\n".join(map(json.dumps, records)).encode())
    recipe = {"steps": ["documents", "image_shape_filter"]}
    assert build(recipe, f"{bucket.url}/in", tmp_path)["image_shape_filter"].rows_out == 1
    assert ledger(tmp_path, "image_shape_filter")["reason"].to_pylist() == ["missing_image"]
    bucket.put("images/gone.png", picture.getvalue())
    assert build(recipe, f"{bucket.url}/in", tmp_path)["image_shape_filter"].rows_out == 2


def test_the_parts_of_a_zip_read_their_own_ranges(bucket, s3_server, monkeypatch, tmp_path):
    chance = random.Random(0)
    archive = zip_bytes({f"{number}.txt": chance.randbytes(50_000).hex() for number in range(320)})
    bucket.put("in/large.zip", archive)
    with proxy(s3_server, monkeypatch) as traffic:
        step = build({"steps": ["code2parquet"]}, f"{bucket.url}/in", tmp_path, shard_size="8MB").steps[0]
    assert (step.rows_out, step.shards_computed) == (320, 4)
    # Once for its digest and once for its members, with some read-ahead; not once for each part.
    assert sum(size for _, path, size in traffic if path.endswith(".zip")) < 3 * len(archive)


def write_archives(folder):
    write_zip(folder / "a.zip", {"a.py": "same", "b.py": "other"})
    (folder.parent / "c.py").write_text("same")
    with tarfile.open(folder / "b.tar.gz", "w:gz") as archive:
        archive.add(folder.parent / "c.py", "c.py")
    return folder


def test_passing_errors_are_retried(bucket, s3_server, monkeypatch, tmp_path):
    recipe, inputs = {"steps": ["code2parquet", "ededup"]}, write_archives(tmp_path / "in")
    source, seen, faults = bucket.upload(inputs, "in"), set(), Counter()

    def first_time(method, path):
        if (method, path) in seen:
            return None
        seen.add((method, path))
        kinds = ["busy", "answer lost", "cut off"][: 3 if method == "GET" else 2]
        kind = "answer lost" if path.endswith("/lock") else kinds[len(seen) % len(kinds)]
        kind = "cut off" if method == "GET" and path.endswith(".zip") else kind
        faults[kind] += 1
        return kind

    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0.01)
    with proxy(s3_server, monkeypatch, first_time):
        build(recipe, source, f"{bucket.url}/out")
    build(recipe, inputs, tmp_path / "local")
    assert len(faults) == 3
    assert dataset(bucket.download("out", tmp_path / "out")) == dataset(tmp_path / "local")


def test_an_outage_is_not_remembered_as_a_malformed_input(bucket, s3_server, monkeypatch, tmp_path):
    recipe, source = {"steps": ["code2parquet"]}, bucket.upload(write_archives(tmp_path / "in"), "in")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with (
        proxy(s3_server, monkeypatch, lambda _, path: "busy" if path.endswith(".zip") else None),
        pytest.raises(BuildFailed, match=r"a\.zip.*503"),
    ):
        build(recipe, source, tmp_path / "out")
    summary = build(recipe, source, tmp_path / "out")
    assert (summary.errors, summary["code2parquet"].rows_out) == ([], 3)


def test_a_killed_run_is_taken_over_and_no_credential_is_written_anywhere(bucket, tmp_path):
    recipe = write_troubled(tmp_path)
    call = ["run", recipe, "-i", bucket.upload(tmp_path / "in", "in"), "-o", f"{bucket.url}/out", "--json"]
    environment = os.environ | {"DPK_HISTORY": str(tmp_path / "cache")}
    with_short_lease = (
        "from resources.storage import s3_lease; s3_lease.LEASE_SECONDS = 6\n"
        "from dpk_assets.cli import main; main()"
    )
    (tmp_path / "switch").write_text("hang")
    with subprocess.Popen([sys.executable, "-c", with_short_lease, *call], env=environment) as first:
        try:
            wait_until((tmp_path / "switch.reached").exists, "the step to hang")
            with pytest.raises(UsageError, match="Another run is writing"):
                build(recipe, call[3], call[5])
        finally:
            first.kill()
    (tmp_path / "switch").unlink()
    done = dpk(*call, env=environment)

    assert done.returncode == 0, done.stderr
    documents, trouble = json.loads(done.stdout)["steps"]
    assert (documents["shards_reused"], trouble["rows_out"]) == (3, 4)
    history = list(filter(Path.is_file, (tmp_path / "cache").rglob("*")))
    assert any(b'"outcome":"succeeded"' in path.read_bytes() for path in history)
    stored = [*map(bucket.get, bucket.keys("out/")), *map(Path.read_bytes, history)]
    written = b"".join(stored) + (done.stdout + done.stderr).encode()
    assert ACCESS_KEY.encode() not in written and SECRET_KEY.encode() not in written
