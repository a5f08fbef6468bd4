"""The lines of text in an image, by the models that RapidOCR's wheel carries."""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tqa_lib.qa.datasets.lessons import TextBox
from tqa_lib.qa.diagrams.pixels import resized

_SMALLEST, _LARGEST = 800, 1280  # the longer side, in pixels, of what the detector sees
_MARGIN = 32


def read_lines(image: Image.Image) -> list[TextBox]:
    """Each line with a letter or digit in it, and its box in the image's own pixels."""
    shown = resized(image, min(max(*image.size, _SMALLEST), _LARGEST))
    scale = max(image.size) / max(shown.size)
    # The detector misses text that touches the border, and would enlarge a thin strip hugely.
    padded = np.pad(np.asarray(shown), ((_MARGIN,) * 2, (_MARGIN,) * 2, (0, 0)), mode="median")
    found = _engine()(np.ascontiguousarray(padded[..., ::-1]))
    lines = []
    for position, text in enumerate(getattr(found, "txts", None) or ()):
        corners = np.clip((found.boxes[position] - _MARGIN) * scale, 0, image.size).round()
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        # A lone zero is nearly always a small circle in a picture.
        if any(map(str.isalnum, text)) and text != "0" and left < right and top < bottom:
            lines.append(TextBox(" ".join(text.split()), (left, top, right, bottom)))
    return lines


@functools.cache
def _engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports its use unless told not to
    import rapidocr

    # Without these paths, RapidOCR downloads a model that it finds missing or changed.
    models = Path(rapidocr.__file__).parent / "models"
    paths = {part: next(models.glob(f"*_{part.lower()}_*.onnx"), None) for part in ("Det", "Rec")}
    if None in paths.values():
        raise FileNotFoundError(f"the OCR models are missing from {models}: reinstall rapidocr")
    return rapidocr.RapidOCR(
        params={f"{part}.model_path": str(path) for part, path in paths.items()}
        | {
            "Global.log_level": "error",
            "Global.text_score": 0.75,  # below this, it is mostly reading shapes as text
            "Global.use_cls": False,  # labels are not written upside down
            "Global.use_vertical_padding": False,
            "Det.limit_side_len": _MARGIN,
            # Images are read side by side, one thread each.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        }
    )
