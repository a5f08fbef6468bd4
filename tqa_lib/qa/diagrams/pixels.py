"""From an image file's bytes to the RGB pixels that a viewer would show."""

import io
import warnings

from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from tqa_lib.base.errors import InputError

MAX_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")

# Pillow warns from 89 million pixels on, when those images are about to be refused anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode(content: bytes, name: str) -> Image.Image:
    """The image in RGB, upright and opaque. Its size is checked before its pixels are read."""
    too_large = InputError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            return _opaque(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not an image ({', '.join(_FORMATS)})") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"{name} is damaged or cut short ({error})") from error


def resized(image: Image.Image, longer_side: int) -> Image.Image:
    scale = longer_side / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.BICUBIC)


def _opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # converting would clip 16-bit greys, not scale them
        image = image.convert("I").point(lambda value: value / 257)
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    alpha = image.getchannel("A")
    # White lettering on a transparent ground was made for a dark page, and would vanish on white.
    darkest, _ = ImageStat.Stat(image.convert("L"), alpha).extrema[0]
    page = Image.new("RGB", image.size, "black" if darkest > 160 else "white")
    page.paste(image, mask=alpha)
    return page
