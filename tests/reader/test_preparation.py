import json

import pytest

from tests.hub_models import FLAN, MINILM
from tests.reader.small import config, lesson, question
from tqa_lib import InputError, load_task
from tqa_lib.qa.datasets.lessons import Diagram, TextBox
from tqa_lib.reader import READER
from tqa_lib.reader.examples import read_examples
from tqa_lib.reader.preparation import make_examples, sample
from tqa_lib.reader.pretrained import load_tokenizer


def examples(one_lesson, changes=()):
    return list(make_examples(config(FLAN, changes), [one_lesson]))


def test_a_long_passage_is_cut_at_its_end_and_the_question_is_whole():
    text = "Ice melts in the naïve sun and " * 400 + "that is all."
    [example] = examples(lesson([text], question("What melts?", "ice", "rock")), {"max_tokens": 64})
    read = load_tokenizer(FLAN).decode(example.tokens)
    assert 62 <= len(example.tokens) <= 64
    assert example.context and text.startswith(example.context)
    assert read.endswith("Question: What melts? Options: A. ice B. rock Answer:</s>")


def test_a_question_that_cannot_fit_is_named():
    with pytest.raises(InputError, match=r"question Ice melts\. takes \d+ tokens .* is 5"):
        examples(lesson(["Ice melts."], question("Ice melts.")), {"max_tokens": 5})


def test_diagram_text_reaches_diagram_questions_only():
    cell = Diagram("cell.png", (TextBox("wall"), TextBox("nucleus")))
    taught = Diagram("taught.png", description="The nucleus holds genes.")
    both = lesson(
        ["Cells are small."],
        question("Which part holds genes?", "wall", "nucleus", diagram=cell),
        question("The nucleus holds genes."),
        diagrams=[taught],
    )
    assert [example.context for example in examples(both)] == [
        "The diagram shows: wall, nucleus. The nucleus holds genes.",
        "Cells are small.",
    ]
    without = examples(both, {"diagram_text": False})
    assert [example.context for example in without] == ["Cells are small."] * 2


def test_a_budget_takes_that_many_training_questions(textbook):
    def ids(budget):
        return [q.id for each in sample(load_task(textbook).train, budget) for q in each.questions]

    assert len(set(ids(20))) == 20
    assert ids(30)[:20] == ids(20)
    assert sorted(ids(10**6)) == sorted(ids(None))


def test_training_questions_are_prepared_only_for_fine_tuning(textbook):
    zero_shot = READER.prepare(config(FLAN), textbook)
    tuned = READER.prepare(config(FLAN, {"tune": "adapters", "train_questions": 9}), textbook)
    assert read_examples(zero_shot / "train.jsonl") == []
    trained_on = read_examples(tuned / "train.jsonl")
    assert len(trained_on) == 9
    assert {each.lesson for each in trained_on} <= {each.id for each in load_task(textbook).train}


def test_settings_that_change_no_prompt_share_the_prepared_folder(textbook):
    folder = READER.prepare(config(FLAN), textbook)
    assert READER.prepare(config(FLAN, {"train.lr": 0.1}), textbook) == folder
    assert READER.prepare(config(FLAN, {"diagram_text": False}), textbook) != folder


def test_a_model_named_without_a_commit_is_recorded_with_one(textbook):
    folder = READER.prepare(config(FLAN, {"retrieval.dense": 0.5}), textbook)
    name, commit = json.loads((folder / "commits.json").read_bytes())["encoder"].split("@")
    assert (name, len(commit)) == (MINILM, 40)
