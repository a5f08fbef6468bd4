"""The one rule by which text, from `--set` or a config file, is read as a setting's type."""

import ast
import inspect
import json
import math
import re
import sys
import typing
from collections import abc
from contextlib import suppress
from datetime import timedelta
from enum import Enum
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal

from tqa_lib.engine.plan.settings.validation import NOT_A_NUMBER, validate
from tqa_lib.spec.json_values import json_value

# With a leading zero or an underscore, as in 007 or 2024_01, it is more likely a name.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A quote opens a string only at the start of an item, so that O'Brien is a word.
_TOKEN = re.compile(rf"(?:^|(?<=[,:(\[{{]))\s*(?:{_QUOTED})|.", re.DOTALL)
_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_NOTHING = ("none", "null")


def read(text: str, hint: Any) -> Any:
    """What `text` means for a setting of this type. Raises ValueError if it means nothing."""
    text = text.strip()
    kinds = alternatives(hint)
    if NoneType in kinds and text.lower() in (*_NOTHING, ""):
        return None
    if len(kinds) == 1:
        return _as(text, kinds[0])
    # Any text is a name or a path, so beside those a value must be spelled as Python or JSON would.
    spelled = is_literal(text) or not any(map(_is_text, kinds))
    if any(map(_is_text, kinds)) and re.fullmatch(_QUOTED, text):
        return _unquoted(text)
    problems = []
    for kind in sorted((kind for kind in kinds if kind is not NoneType), key=_rank):
        if _is_text(kind):
            return text
        if (spelled and not _belongs_elsewhere(text, kind, kinds)) or _rank(kind) == 0:
            try:
                return _as(text, kind)
            except ValueError as error:
                problems.append(error)
    raise problems[0]


def _belongs_elsewhere(text: str, kind: Any, kinds: list[Any]) -> bool:
    """Whether another member of a union is the likelier home of a text that `kind` could take."""
    textual = any(map(_is_text, kinds))
    if kind in (int, float) and text.lower() in ("true", "false"):
        return textual or bool in kinds
    if kind is int:
        return float in kinds and not re.fullmatch(r"[-+]?[\d_]+", _unquoted(text))
    return _is_container(kind) and textual and not _encloses(text, kind)


def revive(value: Any, hint: Any) -> Any:
    """A value from JSON, with what JSON could only write as text or a list made itself again."""
    kinds = alternatives(hint)
    if isinstance(value, str):
        if Any in kinds:
            return float(value) if value in ("inf", "-inf") else value
        if any(map(_is_text, kinds)):
            return Path(value) if hint is Path else value
        return read(value, hint)
    for kind in kinds:
        if _is_a(kind, Enum):
            return next((each for each in kind if json_value(each) == value), value)
        if isinstance(value, dict) and _is_a(kind, abc.Mapping):
            keys, values = _item_hints(kind, 2)
            return {revive(key, keys): revive(each, values) for key, each in value.items()}
        if isinstance(value, list) and _is_container(kind) and not _is_a(kind, abc.Mapping):
            return _collect(kind, list(map(revive, value, _item_hints(kind, len(value)))))
    return value


def alternatives(hint: Any) -> list[Any]:
    """The members of a union, or the type alone."""
    origin = typing.get_origin(hint)
    if origin is Annotated:
        return alternatives(typing.get_args(hint)[0])
    if origin in (typing.Union, UnionType):
        return [kind for member in typing.get_args(hint) for kind in alternatives(member)]
    if alias := getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None):
        return alternatives(alias)
    return [Any if hint is object else hint]


def _as(text: str, kind: Any) -> Any:
    if kind is Any:
        return _as_spelled(text)
    if _is_text(kind):
        return Path(text) if kind is Path else text
    if not _is_container(kind):
        text = _unquoted(text)
    if typing.get_origin(kind) is Literal:
        return _choice(text, typing.get_args(kind))
    if _is_a(kind, Enum):
        return _choice(text, list(kind))
    if kind in (bool, int, float):
        return _scalar(text, kind)
    if _is_a(kind, abc.Mapping):
        keys, values = _item_hints(kind, 2)
        pairs = [_split(item, ":") for item in _items(text, kind)]
        if any(len(pair) < 2 for pair in pairs):
            raise ValueError("it takes keys and values, such as {a: 1, b: 2}")
        return {_item(key, keys): _item(":".join(rest), values) for key, *rest in pairs}
    if _is_container(kind):
        items = _items(text, kind)
        return _collect(kind, list(map(_item, items, _item_hints(kind, len(items)))))
    if (typing.get_origin(kind) or kind) in (abc.Callable, type, callable):
        if not callable(found := _named(text)):
            raise ValueError(
                "it takes the full name of a function or class that the script has imported,"
                " such as torch.nn.GELU"
            )
        return found
    if isinstance(kind, type) and type(found := _named(text)) is kind:  # torch.bfloat16
        return found
    seconds = kind is timedelta and _NUMBER.fullmatch(text)  # or a date, a decimal, a dataclass
    return validate(_as_spelled(text) if seconds or _is_bracketed(text) else text, kind, {})


def _as_spelled(text: str) -> Any:
    """Where no type is known, a value is what it looks like."""
    words = {"true": True, "false": False, "inf": math.inf, "-inf": -math.inf}
    if text.lower() in (*words, *_NOTHING):
        return words.get(text.lower())
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    if _is_bracketed(text):
        with suppress(ValueError):
            return _as(text, {"[": list, "(": tuple, "{": dict}[text[0]])
    return _unquoted(text)


def _scalar(text: str, kind: type) -> Any:
    given = _as_spelled(text) if is_literal(text) else text
    if kind is int and isinstance(given, float) and given.is_integer():
        return int(given)
    value = validate(given, kind, {})
    if math.isnan(value):
        raise ValueError(NOT_A_NUMBER)
    return value


def _choice(text: str, choices: abc.Sequence[Any]) -> Any:
    """A choice by its value, else by an enum member's name; in any case, if none is exact."""
    values = [(str(json_value(each)), each) for each in choices]
    members = [each for each in choices if isinstance(each, Enum)]
    names = [(name, m) for m in members for name in (m.name, f"{type(m).__name__}.{m.name}")]
    for wanted in (text, text.lower()):
        for name, choice in values + names:
            if name == wanted:
                return choice
    spelled = json_value(_as_spelled(text))
    for name, choice in values + names:
        if name.lower() == text.lower() or json_value(choice) == spelled:
            return choice
    raise ValueError(f"it is one of {', '.join(name for name, _ in values)}")


def _named(text: str) -> Any:
    """What a dotted name stands for, or None. A config file must not make us import anything."""
    parts = text.split(".")
    for at in range(len(parts) - 1, 0, -1):
        if found := sys.modules.get(".".join(parts[:at])):
            with suppress(AttributeError):
                for part in parts[at:]:
                    found = getattr(found, part)
                return found
    return None


def _item(text: str, hint: Any) -> Any:
    """Within a container, quotes delimit text and are no part of it."""
    text = text.strip()
    if not re.fullmatch(_QUOTED, text):
        return read(text, hint)
    as_text = any(kind is Any or _is_text(kind) for kind in alternatives(hint))
    return _unquoted(text) if as_text and hint is not Path else read(_unquoted(text), hint)


def _encloses(text: str, kind: Any) -> bool:
    """Whether the text's outer brackets are the container's own, and not those of its one item."""
    braces = _is_a(kind, abc.Mapping | abc.Set)
    return _is_bracketed(text) and (braces or text[0] != "{")


def _items(text: str, kind: Any) -> list[str]:
    inner = text[1:-1] if _encloses(text, kind) else text
    return [item for item in _split(inner, ",") if item.strip()]


def _split(text: str, separator: str) -> list[str]:
    """At each separator outside quotes and brackets."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in _BRACKETS) - (token in _BRACKETS.values())
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    if depth:
        raise ValueError("its brackets do not match")
    return parts


def _is_bracketed(text: str) -> bool:
    """Whether one pair of brackets encloses all of it, which is not so in `(1,2),(3,4)`."""
    if not text or _BRACKETS.get(text[0]) != text[-1]:
        return False
    depth = 0
    for token in _TOKEN.findall(text)[:-1]:
        depth += (token in _BRACKETS) - (token in _BRACKETS.values())
        if not depth:
            return False
    return True


def _unquoted(text: str) -> str:
    if re.fullmatch(_QUOTED, text):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return str(parse(text))
        return text[1:-1]
    return text


def is_literal(text: str) -> bool:
    """Whether it is a number, a boolean or a container as Python or JSON spells them."""
    if text.lower() in ("true", "false") or _NUMBER.fullmatch(text):
        return True
    if _is_bracketed(text):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError):
                parse(text)
                return True
    return False


def _item_hints(kind: Any, count: int) -> list[Any]:
    hints = list(typing.get_args(kind))
    if hasattr(kind, "_fields"):
        hints = [inspect.get_annotations(kind).get(name, Any) for name in kind._fields]
        hints = [hint if isinstance(hint, type) else Any for hint in hints]
    if not hints or hints[-1] is ... or not (_is_a(kind, tuple) or _is_a(kind, abc.Mapping)):
        return [hints[0] if hints else Any] * count
    return (hints + [Any] * count)[:count]  # the validator refuses a wrong length


def _collect(kind: Any, items: list[Any]) -> Any:
    origin = typing.get_origin(kind) or kind
    try:
        if hasattr(origin, "_fields"):
            return origin(*items)
        return origin(items) if origin in (tuple, set, frozenset) else items
    except TypeError as error:
        raise ValueError(str(error)) from error


def _rank(kind: Any) -> int:
    """The narrower type reads first."""
    if typing.get_origin(kind) is Literal or _is_a(kind, Enum):
        return 0
    if kind in (int, float, bool):
        return 1 + (int, float, bool).index(kind)
    return 6 if _is_text(kind) else 5 if _is_container(kind) else 4


def _is_a(kind: Any, base: Any) -> bool:
    origin = typing.get_origin(kind) or kind
    return isinstance(origin, type) and issubclass(origin, base)


def _is_text(kind: Any) -> bool:
    return _is_a(kind, str | bytes | PurePath) and not _is_a(kind, Enum)


def _is_container(kind: Any) -> bool:
    sized = abc.Sequence | abc.Set | abc.Mapping
    loose = (typing.get_origin(kind) or kind) in (abc.Iterable, abc.Collection)
    return loose or (_is_a(kind, sized) and not _is_text(kind) and not _is_a(kind, Enum))
