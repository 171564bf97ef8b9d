"""The S3 folder against a real server."""

import random
import sys

import pytest

from resources.storage import absolute, open_folder, split_file
from tests.s3_kit import ACCESS_KEY, SECRET_KEY
from transforms.errors import UsageError

pytestmark = pytest.mark.slow


def publish(folder, path, data):
    with folder.staging("tmp") as staged:
        staged.write_bytes(data)
        return folder.publish(staged, path)


@pytest.mark.parametrize("size", [0, 1, 65536, 65537, 9 << 20])
def test_a_file_comes_back_with_one_stamp_by_every_route(bucket, size):
    folder, data = open_folder(f"{bucket.url}/out"), random.Random(size).randbytes(size)
    info = publish(folder, "a/b", data)
    assert info.size == size
    assert folder.list() == folder.list("a") == {"a/b": info}
    assert folder.stat("a/b") == info
    assert folder.read("a/b") == data


def test_the_stamp_follows_the_content(bucket):
    folder = open_folder(bucket.url)
    first, second, third = (publish(folder, "file", data).stamp for data in (b"one", b"two", b"one"))
    assert first == third != second


def test_seeks_and_reads_match_the_bytes(bucket):
    chance = random.Random(1)
    data = chance.randbytes(700_000)
    bucket.put("file", data)
    with open_folder(bucket.url).open("file") as file:
        for _ in range(60):
            start, length = chance.randrange(710_000), chance.choice([0, 1, 100, 70_000, 300_000])
            file.seek(start)
            assert file.read(length) == data[start : start + length]
        assert file.seek(-10, 2) == len(data) - 10
        assert file.read() == data[-10:]


def test_a_reader_never_mixes_two_versions(bucket):
    bucket.put("file", b"a" * 500_000)
    with open_folder(bucket.url).open("file") as file:
        bucket.put("file", b"b" * 500_000)
        with pytest.raises(OSError, match="changed while it was being read"):
            file.read()


def test_listing_and_clearing_go_past_a_thousand_keys(bucket):
    folder, names = open_folder(f"{bucket.url}/in"), {f"many/{number}" for number in range(1010)}
    folder.each(lambda name: bucket.put(f"in/{name}", b""), names)
    bucket.put("in/many_more/kept", b"x")
    assert folder.list("many").keys() == names
    folder.clear("many")
    assert bucket.keys() == ["in/many_more/kept"]


def test_awkward_names_survive_and_folder_markers_are_no_files(bucket):
    names = {"a b+c%20.txt", "数据/é?#&=.txt"}
    for name in names:
        bucket.put(f"in/{name}", name.encode())
    bucket.put("in/marker/", b"")
    folder = open_folder(f"{bucket.url}/in/")
    assert {name: folder.read(name).decode() for name in folder.list()} == {name: name for name in names}


def test_relative_steps_in_a_path_are_followed(bucket):
    bucket.put("images/a.png", b"picture")
    folder, name = split_file(f"{bucket.url}/texts/../images/./a.png")
    assert folder.read(name) == b"picture"


def test_what_is_missing(bucket):
    folder = open_folder(f"{bucket.url}/nothing")
    assert (folder.exists(), folder.list(), folder.stat("file")) == (False, {}, None)
    folder.delete(["file"])
    with pytest.raises(FileNotFoundError, match="nothing/file"):
        folder.open("file")
    with pytest.raises(OSError, match="NoSuchBucket"):
        open_folder("s3://no-such-bucket").list()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_SECRET_ACCESS_KEY", f"{SECRET_KEY}-mistyped"),
        ("AWS_ACCESS_KEY_ID", f"{ACCESS_KEY}\n"),
        ("AWS_ENDPOINT_URL", f"{ACCESS_KEY}:{SECRET_KEY}@127.0.0.1"),
    ],
    ids=["wrong secret", "line break in the key", "endpoint without a scheme"],
)
def test_wrong_settings_give_an_oserror_that_holds_no_credential(bucket, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(OSError) as caught:
        open_folder(bucket.url).list()
    assert ACCESS_KEY not in str(caught.value) and SECRET_KEY not in str(caught.value)
    assert caught.value.__suppress_context__


def test_credentials_in_a_location_are_refused_unrepeated():
    with pytest.raises(UsageError, match="AWS_SECRET_ACCESS_KEY") as caught:
        absolute("s3://key:hun/ter2@bucket/path")
    assert "ter2" not in str(caught.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(UsageError, match=r"\.\[s3\]"):
        open_folder("s3://bucket/path")
