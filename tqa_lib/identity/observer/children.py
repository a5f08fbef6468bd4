"""Having Python child processes observe themselves."""

from __future__ import annotations

import json
import os
from typing import Any

from .events import observers, paused

VARIABLE = "TQA_OBSERVE"
"""Tells a child process where to log, and what to leave out."""
SITE = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "child_site")


def for_children(environment: Any, *settings: Any) -> dict[str, str]:
    """The variables that make a Python process log as `log_to(*settings)` would."""
    path = [each for each in environment.get("PYTHONPATH", "").split(os.pathsep) if each]
    return {
        VARIABLE: json.dumps(settings) if settings else os.environ[VARIABLE],
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([SITE, *path])),
    }


def has_missed_python() -> bool:
    """Whether this process is logged, and none of its children has been."""
    with paused():
        if not observers or VARIABLE not in os.environ:
            return False
        with open(json.loads(os.environ[VARIABLE])[0], "rb") as log:
            return not any(line.startswith(b'["python"') for line in log)
