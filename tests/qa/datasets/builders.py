"""Small files in the official formats."""

import json

from tqa_lib.qa.datasets.catalog import open_tqa
from tqa_lib.qa.datasets.corpus import read_corpus


def question(text="Ice is", choices=None, answer="b", **fields):
    record = {
        "beingAsked": {"processedText": text},
        "answerChoices": {
            letter: {"processedText": choice}
            for letter, choice in (choices or {"a": "hot", "b": "cold"}).items()
        },
        "questionType": "Multiple Choice",
        **fields,
    }
    return record | ({"correctAnswer": {"processedText": answer}} if answer else {})


def lesson(name="L_0001", questions=None, diagram_questions=None, topics=None, **fields):
    return {
        "globalID": name,
        "lessonName": "water",
        "topics": {
            key: {"content": {"text": text}}
            for key, text in (topics or {"T_1": "Ice is cold."}).items()
        },
        "questions": {
            "nonDiagramQuestions": {f"{name}_Q": question()} if questions is None else questions,
            "diagramQuestions": diagram_questions or {},
        },
        **fields,
    }


def passage(**fields):
    return {
        "article": "Ann has a red hat.",
        "questions": ["Her hat is _ ."],
        "options": [["blue", "green", "red", "black"]],
        "answers": ["C"],
    } | fields


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def write_tqa(root, **splits):
    for split, lessons in splits.items():
        write(root / split / f"tqa_v1_{split}.json", lessons)
    return root


def read_val(root, *lessons):
    return read_corpus(write_tqa(root, val=list(lessons))).split("val")


def opened(path, split=None):
    return open_tqa(str(path), split)
