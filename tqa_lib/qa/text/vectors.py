"""Pretrained word vectors, from a GloVe file or a spaCy pipeline."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tqa_lib.base.errors import InputError
from tqa_lib.qa.text.config import TextConfig
from tqa_lib.qa.text.pipeline import load_pipeline, pipeline_version

_FIELD = re.compile(r"[^ \t\n]+")  # Not str.split: some of GloVe's words are no-break spaces.
_NUMBER = re.compile(r"-?\d*\.\d+(e-?\d+)?")
_WIDTH = 300
_SPREAD = 0.4  # About that of the components of pretrained vectors.


def word_vectors(words: Sequence[str], config: TextConfig) -> np.ndarray:
    """A float32 row for each word, looked up as written, then in lower, title and upper case.

    A word without a pretrained vector gets a random one that depends on the word alone, so it is
    the same in every vocabulary. With a pipeline that has no vectors, that is every word.
    """
    wanted = {form for word in words for form in _forms(word)}
    if config.vectors:
        known, width = read_glove(config.vectors, wanted)
    else:
        vocab = load_pipeline(config.pipeline).vocab
        known = {form: vocab.get_vector(form) for form in wanted if vocab.has_vector(form)}
        width = vocab.vectors_length or _WIDTH
    matrix = np.empty((len(words), width), dtype=np.float32)
    for row, word in enumerate(words):
        if form := next((form for form in _forms(word) if form in known), None):
            matrix[row] = known[form]
        else:
            seed = zlib.crc32(word.encode(errors="replace"))
            matrix[row] = np.random.default_rng(seed).normal(0, _SPREAD, width)
    return matrix


def text_key(config: TextConfig) -> list[str | Path | None]:
    """What stands for the pipeline and the vectors in a cache key."""
    return [pipeline_version(config.pipeline), config.vectors]


def read_glove(path: Path, wanted: Set[str]) -> tuple[dict[str, np.ndarray], int]:
    """The vectors of the wanted words in a file of `word number number ...` lines, and their width.

    Words may contain spaces. A first line of two counts, as fastText writes, is skipped.
    """
    found: dict[str, np.ndarray] = {}
    width = 0
    with _lines(path) as lines:
        for number, line in enumerate(lines, 1):
            head = _FIELD.search(line)
            if not head or (width and head[0] not in wanted):
                continue
            fields = _FIELD.findall(line)
            if not width and len(fields) == 2 and all(map(str.isdigit, fields)):
                continue
            width = width or len(fields) - 1
            try:
                word, vector = _entry(fields, width)
            except ValueError:
                expected = f"a word and {width or 'its'} numbers, separated by spaces"
                raise InputError(f"{path}, line {number}: expected {expected}") from None
            if word in wanted:
                found.setdefault(word, vector)
    if not width:
        raise InputError(f"{path} holds no word vectors")
    return found, width


def _entry(fields: list[str], width: int) -> tuple[str, np.ndarray]:
    word, vector = fields[:-width], np.array(fields[-width:], dtype=np.float32)
    if not word or any(map(_NUMBER.fullmatch, word[1:])) or not np.isfinite(vector).all():
        raise ValueError
    return " ".join(word), vector


@contextmanager
def _lines(path: Path) -> Iterator[io.TextIOWrapper]:
    try:
        if path.suffix.lower() != ".zip":
            with path.open(encoding="utf-8-sig") as file:
                yield file
            return
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "/." not in f"/{n}"]
            if len(names) != 1:
                listed = ", ".join(names[:8]) or "nothing"
                raise InputError(f"{path} holds {listed}: unpack it and name one file of vectors")
            with io.TextIOWrapper(archive.open(names[0]), encoding="utf-8-sig") as file:
                yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, so it cannot be read as GloVe") from error
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read word vectors from {path}: {error}") from error


def _forms(word: str) -> tuple[str, ...]:
    return word, word.lower(), word.title(), word.upper()
