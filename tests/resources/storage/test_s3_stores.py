"""The habits of other stores, and buckets that belong to others."""

import pytest

from dpk_assets import UsageError
from resources.storage import open_folder
from resources.storage.folder import Locked
from tests.pipeline_kit import build
from tests.resources.storage.proxy import proxy
from tests.resources.storage.test_s3_folder import publish
from tests.s3_kit import PUBLIC_BUCKET

pytestmark = pytest.mark.slow

DOCUMENTS = {"steps": ["documents"]}


def like_ceph(method, headers):
    return 412 if headers.get("If-Match", "").startswith('"') else None


def by_the_standard(method, headers):
    return None if headers.get("If-Match", '"').startswith('"') else 400


@pytest.mark.parametrize("habit", [like_ceph, by_the_standard])
def test_the_lease_is_renewed_and_released_with_either_spelling_of_an_etag(
    bucket, s3_server, monkeypatch, habit
):
    with proxy(s3_server, monkeypatch, refuse=habit):
        with open_folder(bucket.url).lock("lock"):
            taken = bucket.get("lock")
            with pytest.raises(Locked), open_folder(bucket.url).lock("lock"):
                pass
            assert bucket.get("lock") != taken
        assert b'"owner":""' in bucket.get("lock")
        with (folder := open_folder(bucket.url)).lock("lock"):
            publish(folder, "file", b"the next run's")
    assert bucket.get("file") == b"the next run's"


def test_a_store_that_refuses_every_etag_is_named_before_any_work(bucket, s3_server, monkeypatch):
    with (
        proxy(s3_server, monkeypatch, refuse=lambda _, headers: headers["If-Match"] and 412),
        pytest.raises(OSError, match="refuses conditional writes"),
        open_folder(bucket.url).lock("lock"),
    ):
        pass


@pytest.mark.parametrize("habit", [{"refuse": like_ceph}, {"drop_headers": {"if-match"}}])
@pytest.mark.parametrize("replacement", [b"b" * 500_000, b"short"], ids=["as long", "shorter"])
def test_reading_does_not_depend_on_conditions(bucket, s3_server, monkeypatch, habit, replacement):
    bucket.put("file", b"a" * 500_000)
    with proxy(s3_server, monkeypatch, **habit):
        assert open_folder(bucket.url).read("file") == b"a" * 500_000
        with open_folder(bucket.url).open("file") as file:
            bucket.put("file", replacement)
            with pytest.raises(OSError, match="changed while it was being read"):
                file.read()


@pytest.fixture(scope="module")
def public(s3_server):
    bucket = s3_server.new_bucket(PUBLIC_BUCKET)
    bucket.put("in/a.jsonl", b'{"contents": "text"}')
    return f"{bucket.url}/in"


def test_without_credentials_a_public_bucket_is_read_and_another_is_explained(
    bucket, public, monkeypatch, tmp_path
):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert build(DOCUMENTS, public, tmp_path / "out")["documents"].rows_out == 1
    with pytest.raises(UsageError, match="No AWS credentials were found"):
        build(DOCUMENTS, f"{bucket.url}/in", tmp_path / "other")


def test_a_public_bucket_that_refuses_ones_credentials_is_read_beside_ones_own(
    bucket, public, s3_server, monkeypatch, tmp_path
):
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", "OFANOTHERSTORE")
        with pytest.raises(UsageError, match=f"DPK_PUBLIC_BUCKETS={PUBLIC_BUCKET}"):
            build(DOCUMENTS, public, tmp_path)
        monkeypatch.setenv("DPK_PUBLIC_BUCKETS", f"another, {PUBLIC_BUCKET}")
        assert build(DOCUMENTS, public, tmp_path)["documents"].rows_out == 1
    assert build(DOCUMENTS, public, f"{bucket.url}/out")["documents"].rows_out == 1


def test_a_requester_pays_only_after_agreeing_to(bucket, s3_server, monkeypatch, tmp_path):
    def requester_pays(method, headers):
        return None if headers["x-amz-request-payer"] == "requester" else 403

    bucket.put("in/a.jsonl", b'{"contents": "text"}')
    with proxy(s3_server, monkeypatch, refuse=requester_pays):
        with pytest.raises(UsageError, match="AWS_REQUEST_PAYER=requester"):
            build(DOCUMENTS, f"{bucket.url}/in", tmp_path)
        monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
        assert build(DOCUMENTS, f"{bucket.url}/in", f"{bucket.url}/out")["documents"].rows_out == 1
        assert publish(open_folder(bucket.url), "in parts", bytes(9 << 20)).size == 9 << 20


@pytest.mark.parametrize("where", [None, "variables", "profile"])
def test_checksums_are_sent_and_asked_for_when_the_user_says_so(
    bucket, s3_server, monkeypatch, tmp_path, where
):
    settings = ["request_checksum_calculation", "response_checksum_validation"]
    if where == "variables":
        for name in settings:
            monkeypatch.setenv(f"AWS_{name.upper()}", "when_supported")
    if where == "profile":
        (tmp_path / "config").write_text("[default]\n" + "".join(f"{n} = when_supported\n" for n in settings))
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    with_checksums = set()

    def watch(method, headers):
        if any(name.lower().startswith("x-amz-checksum-") for name in headers):
            with_checksums.add(method)

    with proxy(s3_server, monkeypatch, refuse=watch):
        publish(folder := open_folder(bucket.url), "file", data := bytes(range(256)) * 1000)
        assert folder.read("file") == data
    assert with_checksums == ({"PUT", "GET"} if where else set())
