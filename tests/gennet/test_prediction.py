from dataclasses import replace

import numpy as np
import pytest

from tests.gennet.small import SMALL, change, run, with_questions
from tqa_lib.gennet import GENNET
from tqa_lib.qa.datasets.lessons import Lesson, Question
from tqa_lib.qa.datasets.tasks import load_lessons, load_task
from tqa_lib.training import weights


def ask(trained, passage, choices):
    lesson = Lesson("L", "L", (passage,), (Question("Q", "Who?", choices, None, "text_mc"),))
    (prediction,) = GENNET.predict(SMALL, trained, [lesson])
    return prediction


@pytest.mark.parametrize(
    ("changes", "pieces"),
    [
        ({"tune_vectors": True, "vocabulary": 100}, 2),
        ({"selector.answer": "span"}, 1),
        ({"selector.answer": "question"}, 0),
        ({"selector.answer": "none"}, 0),
    ],
)
def test_without_the_key_it_predicts_what_the_trial_did(changes, pieces, race, tmp_path):
    config = change(SMALL, changes | {"train.epochs": 1})
    done = run(config, GENNET.prepare(config, race), tmp_path)
    lessons = with_questions(load_lessons(race), lambda q: replace(q, answer=None))
    predictions = list(GENNET.predict(config, done.trained, lessons))
    assert [p.question for p in predictions] == list(done.outcomes.ids)
    shares = [p.probabilities for p in predictions]
    np.testing.assert_allclose(shares, done.outcomes.predictions, atol=1e-4)
    assert {len(p.evidence) for p in predictions} == {pieces}


def test_the_evidence_is_the_extractors_span_in_the_text_as_written(race, corpus, finished):
    spans = weights.load(finished.trained.stages["extractor"] / "spans.pt")["spans"].numpy()
    expected = corpus.span_words(corpus.scored, spans[corpus.scored])
    for place, prediction in enumerate(GENNET.predict(SMALL, finished.trained, load_lessons(race))):
        passage = prediction.evidence[0]
        marked = passage.text[slice(*passage.span)]
        assert marked.lower().replace(" ", "") == corpus.text(expected[place]).replace(" ", "")


def test_unseen_words_are_told_apart_by_their_vectors(prepared, tmp_path):
    config = change(SMALL, {"character_hidden": 0, "selector.answer": "none", "train.epochs": 1})
    question = Question("Q", "Who?", ("walrus", "narwhal", "Walrus"), None, "text_mc")
    trained = run(config, prepared, tmp_path).trained
    (prediction,) = GENNET.predict(config, trained, [Lesson("L", "L", ("Ice.",), (question,))])
    walrus, narwhal, again = prediction.probabilities
    assert walrus == pytest.approx(again) and walrus != pytest.approx(narwhal)


def test_no_option_matches_for_the_chosen_share_of_dev(race, prepared, tmp_path):
    config = change(SMALL, {"selector.answer": "question", "selector.false_alarms": 0.5})
    done = run(config, prepared, tmp_path)
    refused = [p.no_match for p in GENNET.predict(config, done.trained, load_task(race).dev)]
    # Four of the nine that chose the threshold are below their median.
    assert sum(refused) == 4 + round(9 * done.outcomes.metrics["no_match_false_alarms"])


@pytest.mark.parametrize("passage", ["", "Ann", "Füchse\n\n  狐 <b>"])
def test_odd_passages_are_answered(finished, passage):
    prediction = ask(finished.trained, passage, ("", "Ann", "狐"))
    assert sum(prediction.probabilities) == pytest.approx(1)
    assert prediction.evidence[0].text == passage


def test_no_questions_give_no_predictions(finished):
    assert list(GENNET.predict(SMALL, finished.trained, [Lesson("L", "L", ("Ice.",), ())])) == []
