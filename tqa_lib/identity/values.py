"""A digest of a live Python value, which is the same in every process that builds the same value.

A function counts by its bytecode and the values bound into it. The globals that it reads are not
followed here but listed, so that each can be hashed once and named when it changes.
"""

import argparse
import dis
import functools
import gc
import hashlib
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tqa_lib.identity.normalise import EVERYTHING
from tqa_lib.identity.project import file_of, is_users
from tqa_lib.identity.syntax import Chain

Namespace = dict[str, Any]

_NUMBERS = {bool, complex, float, int, type(None)}
_MOST_NAMES = 1000
"""A longer list of strings is data, rather than names."""
_BOOKKEEPING = {
    "__abstractmethods__", "__annotate_func__", "__annotations__", "__annotations_cache__",
    "__dataclass_fields__", "__dataclass_params__", "__dict__", "__doc__", "__firstlineno__",
    "__module__", "__slotnames__", "__weakref__", "_abc_impl",
}  # fmt: skip
# Objects of these packages show or record results, and hold times, ids or the terminal's width.
_REPORTERS = {"logging", "loguru", "mlflow", "rich", "tensorboardX", "tqdm", "wandb"}
_NO_FILES = {"_queue", "_thread", "numpy", "pydantic_core", "torch", "weakref"}
_CACHED_FUNCTION = type(functools.cache(len))


@dataclass
class Hashed:
    """A value's digest, and what it refers to."""

    digest: str = ""
    globals: list[tuple[Namespace, Chain]] = field(default_factory=list)
    imports: set[str] = field(default_factory=set)
    """The modules that its functions import when they are called."""
    strings: set[str] = field(default_factory=set)
    """Its strings, any of which may name a variable that other machines need."""
    libraries: set[str] = field(default_factory=set)
    """The modules that it holds, and those of the installed functions and classes that it does."""
    attributes: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    """The files that it holds open."""
    has_handle: bool = False
    """Whether it holds something that cannot be looked into, which may be an open file too."""
    opaque: set[str] = field(default_factory=set)
    """The classes of those things that C code has made, perhaps from a file that it has closed."""
    docstrings: set[str] = field(default_factory=set)
    """Those of its functions and classes, which the digest leaves out."""


@dataclass(frozen=True)
class Hasher:
    """Hashes values for one script."""

    counts: Callable[[str], bool]
    """Whether the code in a file counts. Any other, such as torch's, is known by its name."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Text that is replaced in strings, such as the project's place."""
    arguments: list[str] | None = None
    """The sweep's own flags, which decide no result although the script may hold them."""
    path: Callable[[Any], str] | None = None
    """What a `Path` counts as, if not its text."""

    def __call__(self, value: Any) -> Hashed:
        walk = _Walk(self)
        with warnings.catch_warnings(action="ignore"):
            walk.visit(value)
        walk.found.digest = walk.hash.hexdigest()[:20]
        return walk.found


def follow(space: Namespace, chain: Chain) -> tuple[Namespace, Chain, Any] | None:
    """What a chain such as `net.args.gain` leads to: its module, its name there, and its value."""
    if chain[0] not in space:
        return None
    name, value = chain[:1], space[chain[0]]
    for attribute in chain[1:]:
        holder = issubclass(type(value), ModuleType | argparse.Namespace | SimpleNamespace)
        if not holder or attribute not in (inner := object.__getattribute__(value, "__dict__")):
            break
        space, name = (inner, ()) if isinstance(value, ModuleType) else (space, name)
        name, value = (*name, attribute), inner[attribute]
    return space, name, value


class _Walk:
    def __init__(self, hasher: Hasher) -> None:
        self._hasher = hasher
        self.hash, self.found = hashlib.sha256(), Hashed()
        self._seen: dict[int, tuple[int, Any]] = {}

    def visit(self, value: Any) -> None:
        # Without recursion, since a linked structure can be deeper than Python's stack.
        pending = [iter([value])]
        while pending:
            for item in pending[-1]:
                pending.append(self._parts(item))
                break
            else:
                pending.pop()

    def _write(self, *words: object) -> None:
        self.hash.update(f"{words!a}".encode())

    def _text(self, text: str) -> None:
        for spelled, alias in self._hasher.aliases.items():
            text = text.replace(spelled, alias)
        self.hash.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    def _parts(self, value: Any) -> Iterator[Any]:
        """Write what is particular to a value, and yield the values inside it.

        Only its type is asked what it is: `isinstance` would ask a proxy, which may raise anything.
        """
        kind = type(value)
        self._write(kind.__name__)
        if kind in _NUMBERS:
            self._write(hex(value) if kind is int else value)
        elif kind is str:
            self.found.strings.add(value)
            self._text(value)
        elif kind in (bytes, bytearray, memoryview):
            self.hash.update(hashlib.sha256(value).digest())
        elif issubclass(kind, PurePath):
            yield (self._hasher.path or str)(value)
        elif kind in (tuple, frozenset):  # Python shares equal ones or not, as it sees fit
            yield from self._collection(value)
        elif id(value) in self._seen:
            self._write(self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            yield from self._mutable(value)

    def _mutable(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if value is sys.argv or (kind is list and self._is_arguments(value)):
            yield from self._collection([])
        elif kind in (list, set):
            yield from self._collection(value)
        elif kind is dict:
            yield from (tuple(value), tuple(value.values()))
        elif issubclass(kind, ModuleType):
            self._write(value.__name__)
            self.found.libraries.add(value.__name__)
            if file_of(value):
                self.found.globals.append((vars(value), (EVERYTHING,)))
        elif kind is FunctionType:
            yield from self._function(value)
        elif kind is CodeType:
            yield from self._code(value)
        elif issubclass(kind, type):
            yield from self._class(value)
        elif kind in (MethodType, classmethod, staticmethod):
            yield from (value.__func__, getattr(value, "__self__", None))
        elif issubclass(kind, property):
            yield from (value.fget, value.fset)
        elif kind is functools.cached_property:
            yield value.func
        elif kind is _CACHED_FUNCTION:
            yield value.__wrapped__
            file = getattr(getattr(value.__wrapped__, "__code__", None), "co_filename", "<frozen")
            # A job will be handed these without reading anything.
            if value.cache_info().currsize and is_users(file):
                yield [each for each in gc.get_referents(value) if not callable(each)][:-1]
        elif issubclass(kind, np.memmap | io.IOBase) and (name := _file_name(value)):
            self.found.files.add(name)
            yield name
        elif kind is np.ndarray and not value.dtype.hasobject:
            self._write(value.dtype, value.shape)
            self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
            yield from self._tensor(value, torch)
        elif not issubclass(kind, os._Environ) and not _is_reporter(kind):
            yield kind
            yield from self._state(value)

    def _state(self, value: Any) -> list[Any]:
        """What pickling would save of an object, or else its attributes. A handle has neither."""
        with suppress(Exception):
            reduced = value.__reduce_ex__(4)
            if isinstance(reduced, str):
                return [reduced]
            return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
        kind = type(value)
        self.found.has_handle |= kind.__module__ not in _NO_FILES
        top = str(kind.__module__).partition(".")[0]
        if top == "ctypes" or (top not in sys.stdlib_module_names and top not in _NO_FILES):
            self.found.opaque.add(f"{top}.{kind.__name__}")
        parts = []
        with suppress(Exception):
            parts.append(object.__getattribute__(value, "__dict__"))
        with suppress(Exception):
            parts += [dict(value)] if issubclass(type(value), Mapping) else []
        return parts

    def _is_arguments(self, items: list[Any]) -> bool:
        flags = self._hasher.arguments
        return (
            flags is not None and all(type(each) is str for each in items[:99]) and items == flags
        )

    def _collection(self, items: Any) -> Iterator[Any]:
        kinds = set(map(type, items))
        self._write(len(items))
        if isinstance(items, set | frozenset):
            plain = kinds <= _NUMBERS | {str}
            items = sorted(items, key=repr if plain else lambda each: self._hasher(each).digest)
        if len(items) > 8 and kinds <= _NUMBERS:
            self._write(items)
        elif len(items) > _MOST_NAMES and kinds == {str}:
            self._text("\0".join(items))
        else:
            yield from items

    def _function(self, function: FunctionType) -> Iterator[Any]:
        code, space = function.__code__, function.__globals__
        is_counted = self._hasher.counts(code.co_filename)
        if is_counted:
            yield code
            self.found.docstrings.add(f"{code.co_qualname}: {function.__doc__}")
            self.found.globals += ((space, chain) for chain in _globals_read(code))
            self._defined(space, code.co_qualname)
            yield from (function.__defaults__, function.__kwdefaults__)
        else:
            self._write(function.__module__, code.co_qualname)
            self.found.libraries.add(str(function.__module__))
        # An installed decorator's wrapper holds the user's function, and the decorator's arguments.
        if is_counted or not _is_importable(function):
            for cell in function.__closure__ or ():
                yield from gc.get_referents(cell)
            yield {name: v for name, v in vars(function).items() if name not in _BOOKKEEPING}

    def _code(self, code: CodeType) -> Iterator[Any]:
        """Without line numbers or docstring, and so the same after a comment is edited."""
        steps = [s for s in dis.get_instructions(code) if s.opname not in ("NOP", "EXTENDED_ARG")]
        offsets = np.array([step.offset for step in steps])
        arguments = code.co_argcount + code.co_kwonlyargcount
        self._write(code.co_varnames[:arguments], code.co_argcount)
        self.found.attributes.update(code.co_names)
        for step, after in zip(steps, [*steps[1:], steps[-1]], strict=True):
            if step.opcode in dis.hasjrel:
                self._write(step.opname, int(np.searchsorted(offsets, step.argval)))
            elif step.opcode not in dis.hasconst and step.opname != "LOAD_SMALL_INT":
                self._write(step.opname, step.argval)
            elif after.opname != "STORE_NAME" or after.argval not in _BOOKKEEPING:
                yield code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.arg
            if step.opname == "IMPORT_NAME":
                self.found.imports.add(step.argval)

    def _class(self, kind: type) -> Iterator[Any]:
        module = sys.modules.get(kind.__module__)
        self._write(kind.__qualname__)
        if kind.__module__ != "__main__" and not self._hasher.counts(file_of(module) or "<frozen"):
            self._write(kind.__module__)
            self.found.libraries.add(str(kind.__module__))
            return
        self._defined(vars(module), kind.__qualname__)
        yield kind.__bases__
        self.found.docstrings.add(f"{kind.__qualname__}: {vars(kind).get('__doc__')}")
        # A library's metaclass may put the docstring to use, as DSPy's makes a prompt of it.
        if type(kind).__module__.partition(".")[0] not in sys.stdlib_module_names:
            yield vars(kind).get("__doc__")
        for name, member in list(vars(kind).items()):
            written = getattr(getattr(member, "__code__", None), "co_filename", "") != "<string>"
            if (
                name not in _BOOKKEEPING and written
            ):  # what `dataclass` writes follows from the rest
                yield from (name, member)

    def _defined(self, space: Namespace, qualified: str) -> None:
        if (name := qualified.partition(".")[0]) in space:
            self.found.globals.append((space, (name,)))

    def _tensor(self, tensor: Any, torch: ModuleType) -> Iterator[Any]:
        self._write(tensor.dtype, tensor.layout, tensor.requires_grad)
        if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
            return
        plain = tensor.detach().cpu()
        if plain.layout != torch.strided:
            plain = plain.to_sparse_coo().coalesce()
            yield from (tuple(plain.shape), plain.indices(), plain.values())
        else:
            plain = plain.dequantize() if plain.is_quantized else plain.resolve_conj()
            self._write(tuple(plain.shape))
            self.hash.update(plain.contiguous().reshape(-1).view(torch.uint8).numpy().data)


def _globals_read(code: CodeType) -> Iterator[Chain]:
    chain: Chain = ()
    for step in dis.get_instructions(code):
        if chain and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain = (*chain, step.argval)
        elif step.opname != "EXTENDED_ARG":
            if chain:
                yield (EVERYTHING,) if chain[0] in ("eval", "exec", "globals") else chain
            chain = (step.argval,) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") else ()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant)


def _is_importable(function: FunctionType) -> bool:
    """Whether it is an installed module's own, rather than one made for the user's code."""
    module = sys.modules.get(function.__module__)
    return "-packages/" in file_of(module) or "<locals>" not in function.__code__.co_qualname


def _is_reporter(kind: type) -> bool:
    module = str(kind.__module__)
    return module.partition(".")[0] in _REPORTERS or module.startswith("torch.utils.tensorboard")


def _file_name(opened: Any) -> str:
    name = getattr(opened, "filename", None) or getattr(opened, "name", None)
    return os.path.abspath(name) if isinstance(name, str | PurePath) else ""  # noqa: PTH100
