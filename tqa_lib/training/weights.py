"""Weights and checkpoints on disk: versioned, and loaded without running any code."""

from pathlib import Path
from typing import Any

import torch

from tqa_lib.base import files
from tqa_lib.base.errors import InputError

FORMAT = 1


def save(path: Path, **content: Any) -> None:
    """Write tensors, numbers and text, in any nesting of lists and dicts."""
    with files.replacing(path) as draft, draft.open("wb") as file:
        try:
            torch.save({"format": FORMAT, "content": content}, file)
        except RuntimeError as error:
            # torch hides a full disk behind its failure to close the archive.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def load(path: Path) -> dict[str, Any]:
    """What `save` was given, on the CPU."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # The unpickler fails in a different way for each kind of damage.
        raise InputError(f"{path} is missing, damaged or not a file of weights") from error
    found = saved.get("format") if isinstance(saved, dict) else None
    if found != FORMAT:
        raise InputError(f"{path} has format {found}, and this version reads format {FORMAT}")
    return saved["content"]
