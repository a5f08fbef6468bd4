import json
from dataclasses import replace

import numpy as np
import pytest

from tests.gennet.small import SMALL, change, corpus_from
from tqa_lib.gennet import GENNET
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.preparation import prepare_squad, read
from tqa_lib.qa.datasets.catalog import open_race, open_tqa
from tqa_lib.qa.datasets.lessons import Diagram, Lesson, Question, TextBox
from tqa_lib.qa.text.vectors import word_vectors


def lesson(passage, question="cats?", choices=("cats", "cats")):
    return Lesson("L", "L", (passage,), (Question("Q", question, choices, 0, "middle"),))


def lessons_of(corpus, rows):
    return {corpus.lessons[row] for row in rows}


def test_the_gold_span_is_the_right_options_closest_text():
    corpus = corpus_from(
        [lesson("Tom went home. He fed the old Cat.", choices=("The cat.", "Tom"))]
    )
    assert corpus.text(corpus.span_words(corpus.train, corpus.gold_spans)[0]) == "the old cat"
    assert corpus.gold_rouge.tolist() == [0.8]


def test_scored_questions_get_no_gold_span(corpus):
    assert corpus.gold_rouge[corpus.dev].any()
    assert not corpus.gold_rouge[corpus.scored].any()


def test_rare_training_words_are_unknown_and_new_words_keep_their_vectors():
    corpus = corpus_from([lesson("cats chase cats")], scored=[lesson("owls chase cats")], size=1)
    assert corpus.words[: corpus.vocabulary] == ["<pad>", "<unk>", "cats"]
    assert [corpus.text(corpus.passages[i]) for i in (0, 1)] == [
        "cats <unk> cats",
        "owls chase cats",
    ]
    owls = corpus.vectors[corpus.words.index("owls")]
    np.testing.assert_array_equal(owls, word_vectors(["owls"], SMALL.text)[0])


def test_an_empty_text_is_one_unknown_word():
    corpus = corpus_from([lesson(" ", "", (".", "cats"))])
    assert {
        corpus.text(part[0]) for part in (corpus.passages, corpus.questions, corpus.options)
    } == {"<unk>"}


def test_the_passage_is_the_questions_paragraph_and_its_diagrams_labels():
    diagram = Diagram("leaf.png", (TextBox("vein"), TextBox("blade")))
    question = Question(
        "Q", "What carries sap?", ("magma rock", "hot magma"), 0, "diagram", diagram
    )
    paragraphs = ("Hot magma cools into rock.", "Sap rises in spring.")
    (example,) = read([Lesson("L", "L", paragraphs, (question,))], SMALL.diagrams)
    assert example.passage == "Sap rises in spring.\nvein, blade"


def test_squad_spans_come_from_the_offsets(tmp_path):
    def paragraph(context, answer, start):
        qa = {
            "id": context,
            "question": "Who?",
            "answers": [{"text": answer, "answer_start": start}],
        }
        return {"context": context, "qas": [qa]}

    paragraphs = [
        paragraph("Ann Lee met Ann Lee.", "Ann Lee", 12),
        paragraph("A (big) dog", "big", 3),
    ]
    path = tmp_path / "squad.json"
    path.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    corpus = Corpus.load(prepare_squad(path, SMALL.text))
    assert sorted(corpus.gold_spans.tolist()) == [[2, 2], [3, 4]]


@pytest.mark.parametrize(("share", "lessons"), [(0.5, 9), (0.001, 1), (0.999, 17)])
def test_the_generator_and_the_selector_share_no_passage(corpus, share, lessons):
    generator, selector = (lessons_of(corpus, rows) for rows in corpus.divide(share))
    assert (len(generator), len(selector)) == (lessons, 18 - lessons)
    assert not generator & selector


def test_passages_limits_training_alone(race, corpus):
    limited = Corpus.load(GENNET.prepare(change(SMALL, {"passages": 4}), race))
    assert len(lessons_of(limited, limited.train)) == 4
    assert (len(limited.dev), len(limited.scored)) == (len(corpus.dev), len(corpus.scored))


@pytest.mark.parametrize("opener", [open_tqa, lambda: replace(open_race(), split="dev")])
def test_the_lessons_to_choose_on_are_never_the_reported_ones(opener):
    corpus = Corpus.load(GENNET.prepare(SMALL, opener()))
    train, dev, scored = (lessons_of(corpus, r) for r in (corpus.train, corpus.dev, corpus.scored))
    assert dev and not dev & (train | scored)
