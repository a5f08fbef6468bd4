import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from tqa_lib.base.errors import InputError
from tqa_lib.qa.diagrams.pixels import decode

HALVES = Image.fromarray(np.repeat([[0] * 16 + [255] * 16], 16, axis=0).astype(np.uint8))
"""Black on the left and white on the right."""


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def on_nothing(colour, mode):
    image = Image.new(mode, HALVES.size, colour)
    image.putalpha(ImageOps.invert(HALVES))
    return image


def sides(content):
    image = decode(content, "x")
    assert (image.mode, image.size) == ("RGB", HALVES.size)
    return [*image.getpixel((2, 8)), *image.getpixel((29, 8))]


def palette_with_clear_black():
    image = Image.frombytes("P", HALVES.size, HALVES.point(lambda v: v // 255).tobytes())
    image.putpalette([0] * 6)
    return saved(image, transparency=1)


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(HALVES.rotate(90, expand=True), "JPEG", exif=exif)


FILES = {
    **{mode: saved(HALVES.convert(mode)) for mode in ("1", "L", "P", "RGB", "RGBA")},
    **{f"JPEG {mode}": saved(HALVES.convert(mode), "JPEG") for mode in ("L", "RGB", "CMYK")},
    **{f"clear {mode}": saved(on_nothing("black", mode)) for mode in ("LA", "RGBA")},
    "clear palette": palette_with_clear_black(),
    "EXIF": turned_by_exif(),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_looks_the_same(kind):
    assert sides(FILES[kind]) == pytest.approx([0] * 3 + [255] * 3, abs=3)


def test_sixteen_bit_greys_are_scaled():
    greys = np.where(np.asarray(HALVES), 200 * 257, 50 * 257).astype(np.uint16)
    assert sides(saved(Image.fromarray(greys))) == pytest.approx([50] * 3 + [200] * 3, abs=1)


def test_white_on_nothing_is_put_on_black():
    assert sides(saved(on_nothing("white", "RGBA"))) == [255] * 3 + [0] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not an image"), (b"<svg/>", "not an image"), (FILES["RGB"][:-30], "cut short")],
)
def test_a_broken_file_is_named(content, cause):
    with pytest.raises(InputError, match=rf"x\.png is .*{cause}"):
        decode(content, "x.png")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8_001, 10_000, 60_000])
def test_an_oversized_image_is_refused_from_its_header(side):
    header = bytearray(saved(HALVES, "BMP"))
    header[18:26] = side.to_bytes(4, "little") * 2
    with pytest.raises(InputError, match="over the limit of 64 megapixels"):
        decode(bytes(header), "x")
