"""A data set, parsed once and kept in the cache, so that later commands open it at once."""

import functools
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tqa_lib.base.errors import InputError
from tqa_lib.identity.cached import cached
from tqa_lib.qa.datasets.archives import File, files_in, is_tarball, is_zip
from tqa_lib.qa.datasets.formats import race, tqa
from tqa_lib.qa.datasets.lessons import ImageFile
from tqa_lib.qa.datasets.splits import Split

_SPLIT = TypeAdapter(Split)
_ORDER = ("train", "val", "dev", "test")


@dataclass(frozen=True)
class Corpus:
    """What is known of a data set without loading it."""

    family: str
    fingerprint: str
    """A hash of the parsed lessons and their images, however the files were packed or laid out."""
    sizes: Mapping[str, Sequence[int]]
    """Each split's lessons and questions, the skipped ones included."""
    first_lesson: str
    folder: Path

    def split(self, name: str) -> Split:
        """Load one split."""
        return _load(self.folder / f"{name}.json")


def read_corpus(path: Path, prefer: str = "TQA") -> Corpus:
    """The data set at `path`, of the family `prefer` if there are two."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    path = path.resolve()

    def build(folder: Path) -> None:
        with files_in(path) as files:
            family, splits = _parse(path, files, prefer)
            splits = {name: splits[name] for name in _ORDER if name in splits}
            fingerprint = _fingerprint(splits, files)
        for name, split in splits.items():
            (folder / f"{name}.json").write_bytes(_SPLIT.dump_json(split))
        ids = (lesson.id for split in splits.values() for lesson in split.lessons)
        summary = {
            "family": family,
            "fingerprint": fingerprint,
            "sizes": {name: _size(split) for name, split in splits.items()},
            "first_lesson": min(ids, default=""),
        }
        (folder / "summary.json").write_text(json.dumps(summary))

    # A tarball holds RACE alone, and is small enough to be known by its content.
    folder = cached("lessons", path if is_tarball(path) else [prefer, _stamps(path)], build)
    return Corpus(**json.loads((folder / "summary.json").read_bytes()), folder=folder)


@functools.lru_cache(maxsize=6)
def _load(file: Path) -> Split:
    return _SPLIT.validate_json(file.read_bytes())


def _stamps(path: Path) -> list[Any]:
    """Changes whenever a file that could be read does, at the cost of reading none."""
    names = [str(path)] if path.is_file() else []
    if not is_zip(path):
        patterns = (race.PASSAGE_FILE, tqa.SPLIT_FILE, tqa.IMAGE_FILE)
        with files_in(path) as files:
            names += [f.name for f in files if any(p.search(f.name) for p in patterns)]
    stats = zip(names, map(os.stat, names), strict=True)
    return sorted([name, s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats)


def _parse(path: Path, files: Sequence[File], prefer: str) -> tuple[str, dict[str, Split]]:
    has_race = any(race.PASSAGE_FILE.search(file.name) for file in files)
    has_tqa = any(tqa.SPLIT_FILE.search(file.name) for file in files)
    if has_race and (prefer == "RACE" or not has_tqa):
        return "RACE", race.read_splits(files)
    if has_tqa and is_tarball(path):
        raise InputError(f"{path}: TQA is read from a folder or a zip archive; unpack it first")
    if has_tqa:
        return "TQA", tqa.read_splits(files)
    if path.is_file() and path.suffix.lower() == ".json":
        named = re.search(r"(?<![a-z])(train|test)(?![a-z])", path.stem.lower())
        return "TQA", {named[0] if named else "val": tqa.read_split(files[0], files)}
    raise InputError(
        f"{path} holds neither TQA (such as train/tqa_v1_train.json) nor RACE (such as "
        "train/high/1.txt). Give the data set's folder, or its .zip or .tar.gz archive"
    )


def _size(split: Split) -> tuple[int, int]:
    questions = sum(len(lesson.questions) for lesson in split.lessons)
    return len(split.lessons), questions + len(split.skipped)


def _fingerprint(splits: Mapping[str, Split], files: Sequence[File]) -> str:
    by_name = {file.name: file for file in files}

    @functools.cache
    def checksum(image: ImageFile) -> int:
        return by_name["/".join(filter(None, (image.path.as_posix(), image.member)))].checksum()

    def plain(value: Any) -> Any:
        if isinstance(value, ImageFile):
            return checksum(value)
        # Stored results name their data by this hash, which therefore takes in no new field. A
        # changed summary is noticed as a changed file, by the models that prepare from it.
        return [getattr(value, each.name) for each in fields(value) if each.name != "summaries"]

    hasher = hashlib.sha256()
    for name, split in splits.items():
        hasher.update(json.dumps([name, split.lessons], default=plain).encode())
    return hasher.hexdigest()[:20]
