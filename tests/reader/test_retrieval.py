import pytest

from tests.hub_models import MINILM
from tests.reader.small import question
from tqa_lib.reader.config import RetrievalConfig
from tqa_lib.reader.retrieval import Retriever

PARAGRAPHS = (
    "Granite is a rock. Glaciers carve valleys.",
    "Physicians cure illness. Glaciers are rivers of ice that move 1.5 m a day.",
)


def retrieve(*questions, paragraphs=PARAGRAPHS, dense=0.0, **settings):
    config = RetrievalConfig(dense=dense, encoder=MINILM, **settings)
    return Retriever(config, "float32")(paragraphs, questions)


def test_paragraphs_come_best_first():
    found = retrieve(question("Rivers of ice move."), unit="paragraph", passages=3)
    assert found == [[PARAGRAPHS[1], PARAGRAPHS[0]]]


def test_sentences_keep_the_order_of_the_lesson():
    assert retrieve(question("Glaciers are rivers of ice."), passages=2) == [
        ["Glaciers carve valleys.", "Glaciers are rivers of ice that move 1.5 m a day."]
    ]


def test_each_question_gets_its_own_passage_and_choices_help_to_find_it():
    found = retrieve(
        question("Which is it?", "physicians", "poets"),
        question("Granite is soft."),
        question("What do they carve?", "valleys", "spoons"),
        passages=1,
    )
    assert found == [
        ["Physicians cure illness."],
        ["Granite is a rock."],
        ["Glaciers carve valleys."],
    ]


@pytest.mark.parametrize(
    ("dense", "expected"),
    [(0, "Granite is a rock."), (0.5, "Physicians cure illness."), (1, "Physicians cure illness.")],
)
def test_only_the_encoder_finds_a_paraphrase(dense, expected):
    assert retrieve(question("Doctors heal the sick."), passages=1, dense=dense) == [[expected]]


def test_a_repeated_sentence_is_read_once():
    found = retrieve(question("Ice melts."), paragraphs=["Ice melts. Ice melts.", "", "So on."])
    assert found == [["Ice melts.", "So on."]]


def test_nothing_is_retrieved_when_nothing_is_wanted_or_there():
    assert retrieve(question("Ice melts."), passages=0) == [[]]
    assert retrieve(question("Ice melts."), paragraphs=()) == [[]]
