"""The script's calls of `main()` and `run()`. A replay stops at the one that it serves."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")

earlier: list[Any] = []
"""What each finished call returned or raised."""
replaying: Callable[[Any], Any] | None = None
"""In a replay, what stands in for the calls."""


def call(declared: Any, work: Callable[[], T]) -> T:
    if replaying:
        if isinstance(outcome := replaying(declared), BaseException):
            raise outcome
        return cast(T, outcome)
    try:
        earlier.append(outcome := work())
    except BaseException as error:
        earlier.append(error)
        raise
    return outcome
