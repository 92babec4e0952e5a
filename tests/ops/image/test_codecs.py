import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from oprack import float32, raw_ops, uint16
from oprack.errors import InvalidArgumentError
from oprack_kit.testing import check_op, sample

pytestmark = pytest.mark.filterwarnings("error")
RGBA = np.random.default_rng(0).integers(1, 256, (18, 21, 4), np.uint8)
RGB = RGBA[..., :3]
FLAT = np.full((16, 24, 3), 128, np.uint8)
FRAMES = np.stack([RGB // 128 * 255, RGB[::-1] // 128 * 255])


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def opened(data, mode="RGB"):
    return np.asarray(Image.open(io.BytesIO(data)).convert(mode))


def png(width, height, depth, color_type, stream, interlaced=0, **extra):
    header = struct.pack(">IIBBxxB", width, height, depth, color_type, interlaced)
    chunks = {"IHDR": header, **extra, "IDAT": zlib.compress(stream), "IEND": b""}
    named = [name.encode() + body for name, body in chunks.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in named)


def decoded(data, **attrs):
    return raw_ops.DecodeImage(contents=data, **attrs).numpy()


FILES = {
    "JPEG": saved(RGB, "JPEG"),
    "progressive": saved(RGB, "JPEG", progressive=True),
    "PNG": saved(RGBA, "PNG"),
    "GIF": saved(FRAMES[0], "GIF", save_all=True, append_images=[Image.fromarray(FRAMES[1])]),
    "BMP": saved(RGB, "BMP"),
    "WebP": saved(RGBA, "WEBP", lossless=True),
}

test_decode_jpeg = check_op(
    "DecodeJpeg",
    sample(contents=FILES["progressive"], dct_method="INTEGER_ACCURATE").gives(opened(FILES["progressive"])),
    sample(contents=saved(FLAT, "JPEG"), ratio=4, channels=1).gives(FLAT[::4, ::4, :1]),
    sample(contents=saved(FLAT[..., 0], "JPEG"), channels=3).gives(FLAT),
    sample(contents=saved(Image.new("CMYK", (1, 1), (255, 0, 255, 0)), "JPEG", quality=100)).gives([[[0, 255, 0]]]),
    sample(contents=FILES["PNG"], channels=3).gives(RGB),
    sample(contents=FILES["GIF"]).raises(InvalidArgumentError, "animation of 2 frames"),
    sample(contents=FILES["BMP"]).raises(InvalidArgumentError, "is a BMP"),
)
test_decode_and_crop = check_op(
    "DecodeAndCropJpeg",
    sample(contents=FILES["JPEG"], crop_window=[1, 2, 3, 4], dct_method="INTEGER_ACCURATE").gives(
        opened(FILES["JPEG"])[1:4, 2:6]
    ),
    sample(contents=FILES["JPEG"], crop_window=[0, 0, 19, 1]).raises(InvalidArgumentError, "crop_window"),
)
test_jpeg_shape = check_op("ExtractJpegShape", sample(contents=FILES["JPEG"]).gives([18, 21, 3]))
test_decode_png = check_op(
    "DecodePng",
    sample(contents=FILES["PNG"]).gives(RGBA),
    sample(contents=png(1, 1, 16, 2, b"\0\1\2\3\4\5\6"), dtype=uint16).gives([[[0x102, 0x304, 0x506]]]),
    sample(contents=png(1, 1, 16, 4, b"\0\1\2\3\4")).gives([[[1, 3]]]),
    sample(contents=png(2, 2, 8, 0, b"\0\1\0\2\0\3\4", interlaced=1)).gives([[[1], [2]], [[3], [4]]]),
    sample(contents=png(2, 1, 1, 3, b"\0\x40", PLTE=b"\1\2\3\4\5\6", tRNS=b"\7")).gives(
        [[[1, 2, 3, 7], [4, 5, 6, 255]]]
    ),
    sample(contents=png(1, 1, 2, 0, b"\0\x40"), channels=4).gives([[[85, 85, 85, 255]]]),
    sample(contents=png(1, 1, 8, 2, b"\0\xff\0\0"), channels=1).gives([[[76]]]),
    sample(contents=png(1, 2, 8, 0, b"\0\1")).raises(InvalidArgumentError, "truncated PNG"),
    sample(contents=png(2**15, 2**15, 8, 0, b"")).raises(InvalidArgumentError, "the limit is 268,435,456"),
)
test_decode_gif = check_op(
    "DecodeGif", sample(contents=FILES["GIF"]).gives(FRAMES), sample(contents=FILES["PNG"]).gives(RGB[None])
)
test_decode_bmp = check_op(
    "DecodeBmp",
    sample(contents=FILES["BMP"]).gives(RGB),
    sample(contents=saved(RGBA, "BMP")).gives(RGBA),
    sample(contents=saved(Image.fromarray(FRAMES[0]).quantize(), "BMP"), channels=3).gives(FRAMES[0]),
)
test_decode_webp = check_op(
    "DecodeWebP",
    sample(contents=FILES["WebP"]).gives(RGBA[None]),
    sample(
        contents=saved(FRAMES[0], "WEBP", lossless=True, save_all=True, append_images=[Image.fromarray(FRAMES[1])]),
        channels=3,
    ).gives(FRAMES),
)
test_decode_image = check_op(
    "DecodeImage",
    sample(contents=FILES["BMP"], dtype=float32).gives(RGB / 255),
    sample(contents=FILES["GIF"], expand_animations=False).gives(FRAMES[0]),
    sample(contents=b"<html>").raises(InvalidArgumentError, "starts with b'<html>'"),
)


def shows(pixels, mode="RGB"):
    return lambda contents: np.array_equal(opened(contents.item(), mode), pixels)


test_encode_jpeg = check_op(
    "EncodeJpeg",
    sample(image=RGB, quality=75, progressive=True).gives(shows(opened(FILES["JPEG"]))),
    sample(image=FLAT, x_density=72).gives(lambda data: Image.open(io.BytesIO(data.item())).info["dpi"] == (72, 300)),
    sample(image=RGB, progressive=True).gives(lambda data: "progressive" in Image.open(io.BytesIO(data.item())).info),
    sample(image=RGBA).raises(InvalidArgumentError, "1 or 3 channels"),
)
test_encode_variable_jpeg = check_op(
    "EncodeJpegVariableQuality", sample(images=RGB, quality=75).gives(shows(opened(FILES["JPEG"])))
)
test_encode_png = check_op("EncodePng", sample(image=RGBA).gives(shows(RGBA, "RGBA")))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_batch_of_16_bit_pngs_round_trips(channels):
    images = np.random.default_rng(1).integers(0, 2**16, (2, 9, 7, channels), np.uint16)
    files = raw_ops.EncodePng(image=images).numpy()
    np.testing.assert_array_equal([decoded(data, dtype=uint16) for data in files], images)


@pytest.mark.parametrize("subsampling", ["4:2:2", "4:2:0"])
def test_chroma_is_smoothed_as_libjpeg_does(subsampling):
    """Flat blocks are the same under both DCTs, so Pillow's pixels must be ours exactly."""
    data = saved(RGB[:3, :3].repeat(16, 0).repeat(16, 1)[:-3, :-5], "JPEG", subsampling=subsampling, quality=100)
    np.testing.assert_array_equal(decoded(data), opened(data))


def test_noise_encodes_although_it_overflows_pillows_buffer():
    noise = np.random.default_rng(2).integers(0, 2, (300, 300, 3), np.uint8) * 255
    data = raw_ops.EncodeJpeg(image=noise, quality=100, optimize_size=True, chroma_downsampling=False)
    assert np.abs(opened(data.numpy()) - noise.astype(int)).max() < 8


@pytest.mark.parametrize("kind", FILES)
def test_truncation_is_refused_whatever_pillow_is_told(kind, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    for end in (14, len(FILES[kind]) // 3, -20):
        with pytest.raises(InvalidArgumentError, match="truncated"):
            decoded(FILES[kind][:end])


@pytest.mark.parametrize("kind", ["JPEG", "progressive"])
def test_a_truncated_jpeg_can_be_recovered(kind):
    assert raw_ops.DecodeJpeg(contents=FILES[kind][:-10], try_recover_truncated=True).shape == RGB.shape


@pytest.mark.parametrize("kind", FILES)
def test_damage_gives_an_image_or_a_clear_error(kind):
    random = np.random.default_rng(3)
    for position in range(0, min(len(FILES[kind]), 400), 2):
        data = bytearray(FILES[kind])
        data[position] ^= 1 << random.integers(3)
        try:
            assert decoded(bytes(data)).ndim in (3, 4)
        except InvalidArgumentError as error:
            assert "contents" in error.message


def test_other_ops_work_without_pillow():
    script = (
        "import sys; sys.modules['PIL'] = None; from oprack import raw_ops;"
        "raw_ops.ResizeArea(images=[[[[1.0]]]], size=[2, 2]); raw_ops.RGBToHSV(images=[0.0, 0, 1]);"
        "raw_ops.NonMaxSuppression(boxes=[[0.0, 0, 1, 1]], scores=[1.0], max_output_size=1)"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)


@pytest.mark.parametrize(("disposal", "last"), [(1, [255, 255, 255]), (2, [0, 0, 255]), (3, [255, 0, 255])])
def test_a_gif_frame_is_kept_cleared_or_undone_as_it_asks(disposal, last):
    def frame(left, pixels, method):
        codes = bytes([128, *pixels, 129])  # With 7-bit colours, each code is a byte.
        head = struct.pack("<3B4BB", 0x21, 0xF9, 4, method << 2, 0, 0, 0, 0)
        return head + struct.pack("<B4HB", 0x2C, left, 0, len(pixels), 1, 0) + bytes([7, len(codes), *codes, 0])

    start = b"GIF89a" + struct.pack("<2H3B", 3, 1, 0x86, 0, 0) + bytes([0] * 3 + [255] * 381)
    contents = start + frame(0, [1, 0, 0], 1) + frame(0, [1, 1], disposal) + frame(2, [1], 0) + b";"
    assert raw_ops.DecodeGif(contents=contents).numpy()[:, 0, :, 0].tolist() == [[255, 0, 0], [255, 255, 0], last]
