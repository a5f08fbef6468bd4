"""The user's cache folder: downloads and prepared data, all of which can be made again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_home() -> Path:
    """`$TQA_CACHE`, else the platform's usual place."""
    return Path(os.environ.get("TQA_CACHE") or user_cache_path("tqa")).expanduser().absolute()
