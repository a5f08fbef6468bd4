"""RACE (Lai et al. 2017): `{train,dev,test}/{middle,high}/N.txt`, each one passage as JSON."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.archives import File
from tqa_lib.qa.datasets.formats.validation import (
    Names,
    expect,
    natural,
    optional,
    parse_json,
    text,
)
from tqa_lib.qa.datasets.lessons import Kind, Lesson, Question
from tqa_lib.qa.datasets.splits import Skipped, Split, Unusable, choose

PASSAGE_FILE = re.compile(r"/(train|dev|test)/(middle|high)/([^/]+)\.(?:txt|json)$", re.IGNORECASE)


def read_splits(files: Sequence[File]) -> dict[str, Split]:
    """Every split among the files, its passages in the order of their ids."""
    found: dict[str, list[tuple[str, Kind, File]]] = defaultdict(list)
    roots = set()
    for file in files:
        if match := PASSAGE_FILE.search(file.name):
            level: Kind = "high" if match[2].lower() == "high" else "middle"
            found[match[1].lower()].append((f"{level}-{match[3]}", level, file))
            roots.add(file.name[: match.start()])
    if len(roots) > 1:
        raise InputError(f"found RACE in {' and in '.join(sorted(roots))}; give the folder of one")
    splits = {}
    for split, passages in found.items():
        passages.sort(key=lambda passage: (natural(passage[0]), passage[2].name))
        names = Names()
        skipped: list[Skipped] = []
        lessons = [_passage(names.unique(name), level, f, skipped) for name, level, f in passages]
        splits[split] = Split(tuple(lessons), tuple(skipped))
    return splits


def _passage(name: str, level: Kind, file: File, skipped: list[Skipped]) -> Lesson:
    record = expect(parse_json(file.read(), file.name), dict, file.name)
    where = f"{file.name}: article"
    article = text(expect(record.get("article"), str, where), where)
    asked = expect(record.get("questions"), list, f"{file.name}: questions")
    options = expect(record.get("options"), list, f"{file.name}: options")
    keys = optional(record.get("answers"), list, f"{file.name}: answers") or [None] * len(asked)
    if not len(asked) == len(options) == len(keys):
        counts = f"{len(asked)} questions, {len(options)} lists of options and {len(keys)} answers"
        raise InputError(f"{file.name}: {counts}, which cannot be paired")
    questions = []
    for number, (question, offered, key) in enumerate(zip(asked, options, keys, strict=True), 1):
        try:
            if not article:
                raise Unusable("its passage has no text")
            question = text(question, "the question")
            lettered = {
                chr(ord("a") + i): text(option, "options")
                for i, option in enumerate(expect(offered, list, "options")[:26])
            }
            choices, answer = choose(question, lettered, text(key, "the answer"))
            questions.append(Question(f"{name}-{number}", question, choices, answer, level))
        except (Unusable, InputError) as error:
            skipped.append(Skipped(f"{name}-{number}", str(error)))
    return Lesson(name, name, (article,) if article else (), tuple(questions))
