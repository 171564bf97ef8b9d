"""Image files as they come: missing, damaged, huge, turned, changed."""

import io
import struct
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageFile

from tests.data_juicer.kit import operator, write_lines
from tests.pipeline_kit import build, ledger, rows
from tests.transform_kit import LocalContext, apply, with_identity
from transforms.errors import UsageError
from transforms.image._pictures import Picture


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
            ["absent.png", "folder", "good.png/x", "x" * 5000, "a\0b", "", None], "missing_image"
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
