"""Checking JSON values so that any complaint names the file and the place in it."""

import json
import re
import unicodedata
from typing import Any, TypeVar

from tqa_lib.base.errors import InputError

T = TypeVar("T")

MAX_CHARACTERS = 100_000
"""The longest text accepted. The longest paragraph of the benchmarks is under a tenth of it."""

_NAMES = {dict: "an object", list: "a list", str: "text", type(None): "nothing"}


def parse_json(content: bytes, where: str) -> Any:
    """The value in a JSON file. Where an object repeats a key, the later ones are numbered."""
    try:
        return json.loads(content, object_pairs_hook=_keep_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{where}: {place}: not valid JSON ({error.msg})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{where}: byte {error.start} is not UTF-8; save it as UTF-8") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{where}: not usable JSON ({error})") from error


def expect(value: Any, kind: type[T], where: str) -> T:
    """The value, which must be of this kind."""
    if not isinstance(value, kind):
        found = _NAMES.get(type(value), repr(value))
        raise InputError(f"{where}: expected {_NAMES[kind]}, found {found}")
    return value


def optional(value: Any, kind: type[T], where: str) -> T:
    """The value, or an empty one of its kind in place of null or any other empty value."""
    return expect(value or kind(), kind, where)


def text(value: Any, where: str) -> str:
    """Text with its spacing and accents in one standard form. Null is empty; a number is text."""
    if isinstance(value, int | float):
        return json.dumps(value)
    words = optional(value, str, where)
    if len(words) > MAX_CHARACTERS:
        raise InputError(f"{where}: {len(words):,} characters; the limit is {MAX_CHARACTERS:,}")
    if not words.isascii():
        words = unicodedata.normalize("NFC", words).encode(errors="replace").decode()
    return " ".join(words.split())


def entries(value: Any, where: str) -> list[tuple[str, Any]]:
    """An object's entries by key, with T_2 before T_10. JSON gives their order no meaning."""
    pairs = [(text(key, where), item) for key, item in optional(value, dict, where).items()]
    return sorted(pairs, key=lambda pair: natural(pair[0]))


def natural(name: str) -> str:
    """A sort key under which numbers count by value and letter case does not count."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name.casefold())


class Names:
    """Hands out names that differ from all earlier ones.

    >>> names = Names()
    >>> [names.unique(name) for name in "aab"]
    ['a', 'a#2', 'b']
    """

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def unique(self, name: str) -> str:
        fresh = name
        while fresh in self._uses:
            self._uses[name] += 1
            fresh = f"{name}#{self._uses[name]}"
        self._uses[fresh] = 1
        return fresh


def _keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) == len(pairs):
        return record
    names = Names()
    return {names.unique(key): value for key, value in pairs}
