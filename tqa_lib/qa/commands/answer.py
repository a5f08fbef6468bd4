"""`tqa answer` and `tqa explain`: one question, answered in the terminal or on a page."""

import argparse
import json

from tqa_lib.base import files
from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.engine.stored_runs import StoredRun
from tqa_lib.qa.commands.trained import (
    as_record,
    check_output,
    describe,
    open_data,
    open_run,
    predict,
)
from tqa_lib.qa.datasets.archives import read_file
from tqa_lib.qa.datasets.formats.plain_text import read_lesson
from tqa_lib.qa.datasets.inventory import find_question
from tqa_lib.qa.datasets.lessons import Lesson, Question
from tqa_lib.qa.diagrams.pixels import decode
from tqa_lib.qa.prediction import Prediction
from tqa_lib.spec.settings import flatten

_BAR = 20


def answer(args: argparse.Namespace) -> None:
    run = open_run(args.reference, args.workspace, args.script)
    lesson = _own_lesson(run, args)
    (question,), (prediction,) = lesson.questions, predict(run, [lesson])
    if args.format == "json":
        asked = {"question": question.text, "choices": question.choices}
        print(json.dumps(asked | as_record(question, prediction), indent=2))
    else:
        print(_text(question, prediction))


def explain(args: argparse.Namespace) -> None:
    from tqa_lib.qa.explain.page import render_page

    own = args.lesson or args.question or args.choices or args.image
    complete = args.lesson and args.question is not None
    if (args.id and own) or not (args.id or complete):
        raise InputError("give either a QUESTION_ID, or both --lesson and --question")
    if own and (args.data or args.split):
        raise InputError("--data and --split go with a QUESTION_ID, not with --lesson")
    check_output(args.output, args.lesson, args.image, args.script)
    run = open_run(args.reference, args.workspace, args.script)
    if own:
        lesson = _own_lesson(run, args)
    else:
        data = open_data(run, args.data, args.split)
        check_output(args.output, data.path)
        lesson = find_question(data, args.id, any_split=not args.split)
    (question,), (prediction,) = lesson.questions, predict(run, [lesson], explain=True)
    page = render_page(lesson, question, prediction, describe(run))
    files.write_text(args.output, page)
    print(f"{_text(question, prediction)}\n\nWrote {args.output}")


def _own_lesson(run: StoredRun, args: argparse.Namespace) -> Lesson:
    if args.image:
        # A model skips a bad image among thousands, but here it would be the only one.
        decode(read_file(args.image), str(args.image))
        if flatten(run.config).get("diagrams.source") == "boxes":
            console.print(f"{args.image} is not read: this run has diagrams.source=boxes.")
    return read_lesson(args.lesson, args.question, args.choices, args.image)


def _text(question: Question, prediction: Prediction) -> str:
    best = as_record(question, prediction)["choice"]
    shares = zip(question.choices, prediction.probabilities, strict=True)
    lines = [
        f"{'>' if i == best else ' '} {share:6.1%}  {'#' * round(_BAR * share):{_BAR}}  {choice}"
        for i, (choice, share) in enumerate(shares)
    ]
    if prediction.no_match:
        lines.append("The model holds that no choice matches its answer.")
    return "\n".join([question.text, *lines])
