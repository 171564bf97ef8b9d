"""Image files as they come: missing, damaged, huge, turned, changed."""

import base64
import io
import struct
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageFile

from tests.data_juicer_kit import operator, read_lines, write_lines
from tests.pipeline_kit import build, ledger, rows
from tests.transform_kit import LocalContext, apply, with_identity
from transforms.errors import UsageError
from transforms.shared.pictures import BadImage, Picture


def encoded(size=(40, 20), kind="PNG", seed=0, orientation=None):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    exif, file = Image.Exif(), io.BytesIO()
    if orientation:
        exif[0x0112] = orientation
    Image.fromarray(pixels).save(file, kind, **({"exif": exif} if orientation else {}))
    return file.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def huge_png():
    return (
        encoded()[:8] + chunk(b"IHDR", struct.pack(">IIBBBBB", 10**5, 10**5, 8, 2, 0, 0, 0)) + encoded()[33:]
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [None, 3, 6])
def test_the_header_gives_the_upright_shape_without_decoding(kind, orientation, monkeypatch):
    picture = Picture(None, encoded(kind=kind, orientation=orientation), "input", LocalContext())
    upright = (20, 40) if orientation == 6 else (40, 20)
    assert picture.pixels().size == upright
    monkeypatch.delattr(ImageFile.ImageFile, "load_prepare")
    assert picture.shape() == upright


def test_png_with_exif_behind_the_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded()[:-12] + chunk(b"eXIf", exif.tobytes()[6:]) + encoded()[-12:]
    picture = Picture(None, content, "input", LocalContext())
    assert picture.shape() == picture.pixels().size == (20, 40)


@pytest.mark.parametrize("name", ["image_shape_filter", "image_deduplicator"])
def test_a_bad_image_costs_its_own_row(name, tmp_path):
    files = {
        "good.png": encoded(),
        "huge.png": huge_png(),
        "empty.jpg": b"",
        "cut.jpg": encoded(kind="JPEG")[:30],
    }
    for file, content in (files | {"a.eps": encoded(kind="EPS")}).items():
        (tmp_path / file).write_bytes(content)
    (tmp_path / "folder").mkdir()
    reasons = {
        "huge.png": "oversized_image",
        **dict.fromkeys(["empty.jpg", "cut.jpg", "a.eps"], "broken_image"),
        **dict.fromkeys(
            ["absent.png", "folder", "good.png/x", "x." * 2500, "a\0b", "", None], "missing_image"
        ),
    }
    documents = [{"text": "", "images": images} for images in (["good.png"], [], None)]
    write_lines(
        tmp_path / "in.jsonl", documents + [{"text": "", "images": ["good.png", bad]} for bad in reasons] * 2
    )
    build({"steps": [{"documents": {"text_column": "text"}}, name]}, tmp_path / "in.jsonl", tmp_path / "out")
    assert rows(tmp_path / "out", name)["dpk_position"].to_pylist() == [0, 1, 2]
    removed = ledger(tmp_path / "out", name)
    assert removed["reason"].to_pylist() == [*reasons.values()] * 2
    assert removed["kept_source"].null_count == len(removed)


def test_a_failing_disk_is_not_a_bad_image():
    class Failing(io.BytesIO):
        def read(self, *_):
            raise OSError("the connection was reset")

    context = LocalContext()
    context.open = lambda path, source: Failing()
    with pytest.raises(OSError, match="reset"):
        operator("image_shape_filter").apply(with_identity({"images": [["a.png"]]}), context)


def test_a_changed_image_makes_its_shard_stale(tmp_path):
    for name in "ab":
        write_lines(tmp_path / f"in/{name}/rows.jsonl", [{"text": name, "images": ["picture.png"]}])
    (tmp_path / "in/a/picture.png").write_bytes(encoded())
    recipe = {"process": ["image_aspect_ratio_filter", "image_deduplicator"]}

    def run():
        summary = build(recipe, tmp_path / "in", tmp_path / "out")
        return rows(tmp_path / "out", "image_deduplicator")["text"].to_pylist(), summary.steps[
            1
        ].shards_computed

    assert run() == (["a"], 2)
    assert run() == (["a"], 0)
    (tmp_path / "in/b/picture.png").write_bytes(encoded(seed=1))
    assert run() == (["a", "b"], 1)
    # The same shape, so only the deduplicator's own record of the file can notice.
    (tmp_path / "in/b/picture.png").write_bytes(encoded() + b" ")
    assert run() == (["a"], 1)
    (tmp_path / "in/a/picture.png").write_bytes(encoded((100, 10)))
    assert run() == (["b"], 1)


def test_embedded_bytes_come_first_and_a_string_is_one_path(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded())
    table = {
        "images": ["a.png", "a.png", None, ""],
        "image_bytes": [[encoded((7, 9))], [None], [encoded((5, 6))], []],
    }
    found = apply(operator("image_shape_filter"), table, tmp_path).rows
    assert found["image_width"].to_pylist() == [[7], [40], [5], []]
    with pytest.raises(UsageError, match="'images' holds int64, not image paths"):
        apply(operator("image_shape_filter"), {"images": [1]})


def test_any_or_all_and_the_ledger():
    table = {"image_bytes": [[encoded((5, 5)), encoded((5, 50))], [encoded((50, 5)), encoded((5, 50))]]}
    limits = {"max_width": 10, "max_height": 10}
    for mode, expected in {
        "any": [("image_width", 50)],
        "all": [("image_height", 50), ("image_width", 50)],
    }.items():
        removed = apply(operator("image_shape_filter", any_or_all=mode, **limits), table).ledger
        assert [(row["measure"], row["value"]) for row in removed.to_pylist()] == expected


@pytest.mark.parametrize(
    ("size", "expected"), [("1.5MB", 3 << 19), ("100B", 100), ("2 kib", 2048), ("7", 7), (9, 9)]
)
def test_sizes(size, expected):
    assert operator("image_size_filter", max_size=size).max_size == expected


def test_consider_text(tmp_path):
    one, other = encoded(), encoded(seed=1)
    table = {
        "text": ["a", "b", "a", " A ", "c", "c"],
        "image_bytes": [[one], [one], [other], [one], [], None],
    }
    pq.write_table(pa.table(table), tmp_path / "in.parquet")
    process = [{"image_deduplicator": {"consider_text": True, "lowercase": True}}]
    build({"process": process, "keep_hashes_in_res_ds": True}, tmp_path / "in.parquet", tmp_path / "out")
    removed = ledger(tmp_path / "out", "image_deduplicator")
    assert (removed["dpk_position"].to_pylist(), removed["kept_position"].to_pylist()) == ([3, 5], [0, 4])
    kept = rows(tmp_path / "out", "image_deduplicator")
    assert [len(each) for each in kept["__dj__imagehash"].to_pylist()] == [16, 16, 16, 0]


@pytest.mark.parametrize("name", ["image_size_filter", "image_deduplicator"])
def test_a_run_with_no_image_column_is_refused(name, tmp_path):
    write_lines(tmp_path / "in.jsonl", [{"text": "a", "image": "a.png"}])
    with pytest.raises(UsageError, match=r"no image column 'images'\. Did you mean 'image'\?.*image_column"):
        build({"process": [name]}, tmp_path / "in.jsonl", tmp_path / "out")


@pytest.mark.parametrize("name", ["image_size_filter", "image_deduplicator"])
def test_rows_without_images_do_not_pass_unannounced(name, tmp_path):
    write_lines(tmp_path / "in.jsonl", [{"text": "a", "images": []}, {"text": "b"}])
    stats = build({"process": [name]}, tmp_path / "in.jsonl", tmp_path / "out")[name].stats
    assert (stats["without_images"], stats["notes"]) == (2, ["Rows with no image in 'images' pass unjudged."])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP"])
def test_a_truncated_image_is_broken_whatever_the_process_allows(kind, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    whole = encoded((128, 128), kind)
    with pytest.raises(BadImage) as fault:
        Picture(None, whole[: len(whole) * 2 // 3], "input", LocalContext()).pixels()
    assert (fault.value.reason, ImageFile.LOAD_TRUNCATED_IMAGES) == ("broken_image", True)


def as_text(content):
    return base64.b64encode(content).decode()


SPELLINGS = {
    "bytes": lambda content: content,
    "hub": lambda content: {"bytes": content, "path": "same.png"},
    "hub in JSON": lambda content: {"bytes": as_text(content), "path": None},
    "Base64": as_text,
    "wrapped": lambda content: base64.encodebytes(content).decode(),
    "URL-safe": lambda content: base64.urlsafe_b64encode(content).decode().rstrip("="),
    "data URL": lambda content: f"data:image/png;base64,{as_text(content)}",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("column", ["images", "image_bytes"])
def test_embedded_images_alone_and_in_lists(spelling, column):
    contents = [encoded((7, 9)), encoded((80, 60), "JPEG")]
    cells = list(map(SPELLINGS[spelling], contents))
    alone = apply(operator("image_shape_filter"), {column: [*cells, None]}).rows
    assert alone["image_width"].to_pylist() == [[7], [80], []]
    listed = apply(operator("image_size_filter"), {column: [cells, [], None]}).rows
    assert listed["image_sizes"].to_pylist() == [list(map(len, contents)), [], []]


def test_text_that_is_no_embedded_image(tmp_path):
    (tmp_path / ("ab12" * 16)).write_bytes(encoded())
    table = {
        "images": ["ab12" * 16, "cd34" * 16, "data:image/png;base64,?", "A" * 5000, None],
        "image_bytes": [None, None, None, None, "b'\\x89PNG'"],
    }
    found = apply(operator("image_shape_filter"), table, tmp_path)
    assert found.rows["image_width"].to_pylist() == [[40]]
    assert found.ledger["reason"].to_pylist() == ["missing_image", *["broken_image"] * 3]


def test_hub_images_are_told_apart_by_their_bytes_and_may_be_files(tmp_path):
    (tmp_path / "file.png").write_bytes(encoded())
    one, two, three = ({"bytes": encoded(seed=seed), "path": "image.png"} for seed in range(3))
    images = [[one, three], [two, three], [{"bytes": None, "path": "file.png"}, three]]
    pq.write_table(pa.table({"text": ["a", "b", "c"], "images": images}), tmp_path / "in.parquet")
    build({"process": ["image_deduplicator"]}, tmp_path / "in.parquet", tmp_path / "out")
    assert rows(tmp_path / "out", "image_deduplicator")["text"].to_pylist() == ["a", "b"]


@pytest.mark.parametrize("linked", [False, True])
def test_exported_paths_lead_to_the_pictures(linked, tmp_path):
    for seed, name in enumerate(["in/a/p.png", "in/b/p.png", "shared/q.png"]):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(encoded(seed=seed))
    unchanged = [str(tmp_path / "shared/q.png"), as_text(encoded())]
    write_lines(tmp_path / "in/a/rows.jsonl", [{"text": "a", "photos": ["./p.png", *unchanged]}])
    write_lines(tmp_path / "in/b/rows.jsonl", [{"text": "b", "photos": ["p.png", "../../shared/q.png"]}] * 2)
    if linked:
        (tmp_path / "disk/deeper").mkdir(parents=True)
        (tmp_path / "out").symlink_to("disk/deeper")
    recipe = {"image_key": "photos", "process": ["image_deduplicator"], "export_path": "kept.jsonl"}
    build(recipe | {"open_tracer": True}, tmp_path / "in", tmp_path / "out")

    export = tmp_path / "out/export/data_juicer_export/kept.jsonl"
    up = f"{tmp_path}/" if linked else "../../../"
    expected = [[f"{up}in/a/p.png", *unchanged], [f"{up}in/b/p.png", f"{up}shared/q.png"]]
    assert [row["photos"] for row in read_lines(export)] == expected
    (trace,) = (tmp_path / "out/export/data_juicer_trace").iterdir()
    assert read_lines(trace)[0]["dup2"]["photos"] == expected[1]
    assert build(recipe, export, tmp_path / "second")["image_deduplicator"].rows_out == 2


@pytest.mark.parametrize("keep_paths", [False, True])
def test_an_export_rewrites_only_what_names_files(keep_paths, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded())
    hub = [{"bytes": None, "path": "a.png"}, {"bytes": b"own", "path": "a.png"}]
    row = {"text": "a.png", "images": hub, "audios": ["a.png", "https://example.org/a"], "videos": ["an id"]}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "in.parquet")
    options = {"data_juicer_export.keep_paths": keep_paths}
    build(
        {"process": [], "export_path": "kept.parquet"},
        tmp_path / "in.parquet",
        tmp_path / "out",
        options=options,
    )
    if not keep_paths:
        row["images"][0]["path"] = row["audios"][0] = "../../../a.png"
    assert pq.read_table(tmp_path / "out/export/data_juicer_export/kept.parquet").to_pylist() == [row]


@pytest.mark.slow
def test_an_export_names_pictures_on_s3_by_their_urls(bucket, tmp_path):
    bucket.put("images/a.png", encoded())
    bucket.put("in/a.jsonl", b'{"text": "a", "images": ["../images/a.png"]}')
    build({"process": ["image_shape_filter"], "export_path": "kept.jsonl"}, f"{bucket.url}/in", tmp_path)
    (row,) = read_lines(tmp_path / "export/data_juicer_export/kept.jsonl")
    assert row["images"] == [f"{bucket.url}/images/a.png"]
