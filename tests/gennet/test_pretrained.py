"""GenNet with the real pretrained parts, on the bundled sample."""

from dataclasses import replace

import numpy as np
import pytest

from tests.gennet.small import with_questions
from tqa_lib import InputError, Lesson, Question, Trained, Trial, load_task
from tqa_lib.gennet.preparation import Example
from tqa_lib.gennet.pretrained import PRETRAINED_GENNET, PretrainedConfig
from tqa_lib.gennet.pretrained.config import Models

pytest.importorskip("transformers")
pytestmark = pytest.mark.xdist_group("pretrained GenNet")

PASSAGE = "Ann lives in Oslo.Her dog is called Rex. It rained all day. She sells blue kites."
QUESTION = Question("q", "Ann's dog is called _ .", ("Tom", "Blue kites", "Rex"), 1, "middle")


@pytest.fixture(scope="module")
def generator():
    from tqa_lib.gennet.pretrained.generator import Generator

    return Generator(Models(), True, "cpu")


def answered(generator, evidence, question=QUESTION, passage=PASSAGE):
    from tqa_lib.gennet.pretrained.answers import answer

    found = answer(generator, [Example("L", passage, question)], evidence, 2)
    return found.spans[0], found.evidence[0], found.texts[0]


def test_the_generator_reads_the_passage_and_neither_the_options_nor_the_key(generator):
    blind = replace(QUESTION, choices=("x", "y"), answer=None)
    for question in (QUESTION, blind):
        assert answered(generator, "extracted", question) == (
            "Rex",
            "Her dog is called Rex.",
            "Rex",
        )
    assert answered(generator, "extracted", passage="")[:2] == ("", "")


def test_the_control_reads_no_passage_and_the_leak_reads_the_key(generator):
    assert answered(generator, "none") == answered(generator, "none", passage="Other words.")
    assert answered(generator, "leaked")[:2] == ("blue kites", "blue kites")


def test_a_trial_and_its_predictions_without_the_key_agree(race, tmp_path):
    config = PretrainedConfig(matched_questions=8)
    trial = Trial(0, tmp_path, PRETRAINED_GENNET.prepare(config, race))
    outcomes = PRETRAINED_GENNET.train(config, trial)
    assert outcomes.metrics["answer_rouge_l"] > outcomes.metrics["answer_rouge_l_wrong"]

    blind = with_questions(load_task(race).scored[:1], lambda q: replace(q, answer=None))
    own = Lesson("L", "L", (PASSAGE,), (replace(QUESTION, answer=None),))
    trained = Trained(tmp_path, explain=True)
    *same, new = PRETRAINED_GENNET.predict(config, trained, [*blind, own])
    found = np.array([each.probabilities for each in same])
    assert found == pytest.approx(np.array(outcomes.predictions[: len(same)]), abs=0.03)
    assert [each.text for each in new.evidence] == ["Her dog is called Rex.", "Rex"]
    assert sum(new.probabilities) == pytest.approx(1)

    leak = replace(config, evidence="leaked")
    with pytest.raises(InputError, match="deliberate leak"):
        list(PRETRAINED_GENNET.predict(leak, trained, blind))
    assert PRETRAINED_GENNET.caveat(leak).startswith("Not a result, but a deliberate leak")


def test_the_wording_learns_what_right_options_say_however_many_there_are():
    from tqa_lib.gennet.pretrained import wording

    offers = [("always", "maybe"), ("maybe", "never", "always"), ("never", "only", "", "maybe")]
    questions = [replace(QUESTION, choices=own, answer=own.index("maybe")) for own in offers]
    scores = wording.judge(questions, wording.learn(questions * 20))
    assert [(len(own), np.argmax(own)) for own in scores] == [(2, 1), (3, 0), (4, 3)]
