"""Images as cameras and editors write them reach the model as Pillow reads them."""

import struct
import zlib

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image, ImageOps

from tests.cli_support import assert_fails, report, save_model, tensor

ORIENTATION = 0x0112
NOISE = np.random.default_rng(0).integers(0, 256, (40, 100, 4), dtype=np.uint8)
PICTURE = Image.fromarray(NOISE[..., :3])


@pytest.fixture
def mirror(tmp_path):
    """Arguments that run a classifier whose scores are the pixels that it is given."""
    inputs = [tensor("x", [1, "h", "w", 3])]
    nodes = [make_node("Flatten", ["x"], ["y"])]
    model = save_model(tmp_path / "mirror.onnx", nodes, inputs, [tensor("y", [1, "n"])])
    preset = tmp_path / "raw.toml"
    preset.write_text('version = 1\ndecoder = "classify"\nresize = "stretch"\nscale = 1\n')
    return ["run", model, "--preset", preset]


@pytest.fixture
def assert_seen_as(ferrule, mirror, tmp_path):
    def check(path, expected):
        height, width, _ = np.shape(expected)
        out = tmp_path / "seen.npz"
        shape = f"1x{height}x{width}x3"
        (result,) = report(ferrule, *mirror, path, "--shape", shape, "--output", out)["results"]
        assert (result["width"], result["height"]) == (width, height)
        np.testing.assert_array_equal(np.load(out)["y"].reshape(height, width, 3), expected)

    return check


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "CMYK", {"progressive": True}),
        ("JPEG", "L", {"progressive": True}),
        ("JPEG", "RGB", {"subsampling": "4:2:2", "restart_marker_rows": 1}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("MPO", "RGB", {"save_all": True, "append_images": [ImageOps.flip(PICTURE)]}),
        *[("PNG", mode, {}) for mode in ["RGB", "RGBA", "L", "LA", "1", "P"]],
        ("PNG", "P", {"transparency": 3}),
        *[("BMP", mode, {}) for mode in ["RGB", "RGBA", "L", "1", "P"]],
    ],
)
def test_formats_are_told_by_content(assert_seen_as, tmp_path, kind, mode, options):
    four_channels = mode in ("RGBA", "CMYK")
    image = Image.frombytes(mode, PICTURE.size, NOISE) if four_channels else PICTURE.convert(mode)
    path = tmp_path / "misnamed.GIF"
    image.save(path, kind, **options)
    assert_seen_as(path, Image.open(path).convert("RGB"))


def test_sixteen_bits_are_scaled(assert_seen_as, tmp_path):
    Image.fromarray(NOISE[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert_seen_as(tmp_path / "deep.png", NOISE[..., [0, 0, 0]])


def test_sixteen_bit_colour_with_alpha(assert_seen_as, tmp_path):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", *PICTURE.size, 16, 6, 0, 0, 0)
    rows = b"".join(b"\0" + row.repeat(2).tobytes() for row in NOISE)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    (tmp_path / "deep.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    assert_seen_as(tmp_path / "deep.png", PICTURE)


def test_bmp_rows_may_run_from_the_top(assert_seen_as, tmp_path):
    path = tmp_path / "a.bmp"
    PICTURE.save(path)
    data = bytearray(path.read_bytes())
    struct.pack_into("<i", data, 22, -PICTURE.height)
    path.write_bytes(data)
    assert_seen_as(path, ImageOps.flip(PICTURE))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_is_applied(assert_seen_as, tmp_path, name, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    PICTURE.save(tmp_path / name, exif=exif)
    assert_seen_as(tmp_path / name, ImageOps.exif_transpose(Image.open(tmp_path / name)))


def test_stray_bytes_in_a_jpeg_do_no_harm(assert_seen_as, tmp_path):
    path = tmp_path / "webcam.jpg"
    PICTURE.save(path)
    expected = np.asarray(Image.open(path))
    path.write_bytes(path.read_bytes().replace(b"\xff\xda", b"\0\0\xff\xda", 1) + b"trailer")
    assert_seen_as(path, expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.png", {}), ("a.bmp", {})],
)
def test_truncated_images_are_refused(ferrule, mirror, tmp_path, name, options):
    path = tmp_path / name
    PICTURE.save(path, **options)
    path.write_bytes(path.read_bytes()[:-300])
    assert_fails(ferrule, [*mirror, "--shape", "1x8x8x3", path], path, "truncated")


def test_other_files_are_refused(ferrule, mirror, tmp_path):
    path = tmp_path / "a.jpg"
    run = [*mirror, "--shape", "1x8x8x3", path]
    assert_fails(ferrule, run, path, "No such file")
    PICTURE.save(path, "GIF")
    assert_fails(ferrule, run, path, "not a JPEG, PNG or BMP")
    PICTURE.save(path, "BMP")
    data = bytearray(path.read_bytes())
    struct.pack_into("<ii", data, 18, 30000, 30000)
    path.write_bytes(data)
    assert_fails(ferrule, run, path, "30000x30000", "limit")


def test_open_sides_need_a_shape(ferrule, mirror, tmp_path):
    PICTURE.save(tmp_path / "a.png")
    assert_fails(ferrule, [*mirror, tmp_path / "a.png"], "mirror.onnx", "--shape")
