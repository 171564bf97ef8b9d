"""One writer at a time on S3."""

import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from resources.storage import open_folder
from resources.storage.folder import Locked
from tests.resources.storage.proxy import proxy
from tests.resources.storage.test_s3_folder import publish

pytestmark = pytest.mark.slow

SECONDS = 4
HOLDER = f"""
import sys
from resources.storage import open_folder, s3_lease

s3_lease.LEASE_SECONDS = {SECONDS}
folder = open_folder(sys.argv[1])
with folder.lock("lock"), folder.staging("") as staged:
    staged.write_text("the first writer's")
    folder.publish(staged, "file")
    print("locked", flush=True)
    input()
    folder.publish(staged, "file")
"""


@contextmanager
def holder(url):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLDER, url], text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "locked\n", process.stderr.read()
            yield process
        finally:
            process.kill()


def test_a_live_writer_keeps_its_lease_past_its_length_and_a_killed_one_does_not(bucket):
    with holder(bucket.url) as process:
        time.sleep(SECONDS + 1)
        with pytest.raises(Locked), open_folder(bucket.url).lock("lock"):
            pass
        process.kill()
        process.wait()
        with (folder := open_folder(bucket.url)).lock("lock"):
            publish(folder, "file", b"the second writer's")
    assert bucket.get("file") == b"the second writer's"


def test_a_writer_that_wakes_after_its_lease_has_passed_on_writes_nothing(bucket):
    with holder(bucket.url) as process:
        process.send_signal(signal.SIGSTOP)
        time.sleep(1)  # For a renewal that was under way.
        with (folder := open_folder(bucket.url)).lock("lock"):
            publish(folder, "file", b"the second writer's")
            process.send_signal(signal.SIGCONT)
            assert "lost its lease" in process.communicate("\n", timeout=60)[1]
            assert bucket.get("file") == b"the second writer's"
            assert folder.guard.lease.owner.encode() in bucket.get("lock")


def test_a_workers_copy_of_the_folder_stops_writing_once_the_run_is_over(bucket):
    bucket.put("kept", b"")
    with (folder := open_folder(bucket.url)).lock("lock"):
        workers_copy = pickle.loads(pickle.dumps(folder))
    for write in (lambda: publish(workers_copy, "new", b""), lambda: workers_copy.delete(["kept"])):
        with pytest.raises(OSError, match="lost its lease"):
            write()
    assert bucket.keys() == ["kept", "lock"]


@pytest.mark.parametrize(
    "before", [None, b"", b'{"owner": ""}'], ids=["new", "copied from a disk", "released"]
)
def test_of_writers_that_start_together_one_gets_the_lease(bucket, before):
    if before is not None:
        bucket.put("lock", before)

    with ExitStack() as held, ThreadPoolExecutor(6) as threads:
        attempts = [
            threads.submit(held.enter_context, open_folder(bucket.url).lock("lock")) for _ in range(6)
        ]
        outcomes = [type(attempt.exception()).__name__ for attempt in attempts]
    assert sorted(outcomes) == ["Locked"] * 5 + ["NoneType"]


@pytest.mark.parametrize("ignored", [{"if-match", "if-none-match"}, {"if-match"}, {"if-none-match"}])
def test_a_store_that_ignores_conditions_is_refused(bucket, s3_server, monkeypatch, ignored):
    with (
        proxy(s3_server, monkeypatch, drop_headers=ignored),
        pytest.raises(OSError, match="ignores conditional writes"),
        open_folder(bucket.url).lock("lock"),
    ):
        pass
