"""The one exception that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user gave cannot be used. Commands print the message and exit with status 2."""


def unknown(kind: str, given: str, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, naming the nearest one that does."""
    names = list(valid)
    message = f"unknown {kind} {given!r}."
    for nearest in difflib.get_close_matches(given.lower(), names, n=1, cutoff=0.4):
        message += f" Did you mean {nearest!r}?"
    return InputError(f"{message} Choices: {', '.join(names) or 'none'}")
