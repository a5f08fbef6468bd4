from dataclasses import replace

import numpy as np
import pytest

from tests.fgcn.small import NO_SSOC, run
from tests.fgcn.test_preparation import LESSON
from tqa_lib import GraphEvidence, InputError
from tqa_lib.fgcn import FGCN
from tqa_lib.fgcn.preparation import make_examples
from tqa_lib.spec.model import Trained


@pytest.fixture(scope="module")
def trained(task, tmp_path_factory):
    """One training twice: knowing the words of every scored lesson, and of only the first."""
    runs = []
    for scored in (task.scored, task.scored[:1]):
        folder = tmp_path_factory.mktemp("run")
        make_examples(NO_SSOC, task.train[:3], scored).save(folder / "data")
        runs.append((folder, run(NO_SSOC, folder / "data", folder)))
    return runs


@pytest.mark.parametrize("which", [0, 1], ids=["known words", "unseen words"])
def test_predictions_equal_the_trials_own(trained, task, which):
    predictions = list(FGCN.predict(NO_SSOC, Trained(trained[which][0]), task.scored))
    outcomes = trained[0][1]
    assert [p.question for p in predictions] == outcomes.ids.tolist()
    for prediction, expected in zip(predictions, outcomes.predictions, strict=True):
        np.testing.assert_allclose(prediction.probabilities, expected, atol=1e-4)
        assert not prediction.evidence


def test_evidence_shows_each_choices_paragraph_anchors_and_attention(trained):
    text, picture = FGCN.predict(NO_SSOC, Trained(trained[0][0], explain=True), [LESSON])
    shown = {(item.title, item.choice): item for item in text.evidence}
    assert [shown["Retrieved paragraph", i].text for i in (0, 1)] == list(LESSON.paragraphs)
    graph = shown["Context graph", 0]
    assert [(node.word, node.anchor) for node in graph.nodes] == [
        ("rivers", "question"),
        ("carve", "question"),
        ("deep", None),
        ("canyons", "answer"),
    ]
    assert graph.edges == ((0, 1), (2, 3), (3, 1))
    assert [node.word for node in shown["Teaching diagram", 0].nodes] == ["canyons", "delta"]

    diagram = next(item for item in picture.evidence if item.title == "Question diagram")
    count = " ".join(node.word for node in diagram.nodes[:4])
    assert count.startswith("there are") and f"“{count}” is not written" in diagram.note
    assert not graph.note
    for attended in (graph, shown["Context graph", 1], diagram):
        assert sum(node.question_attention for node in attended.nodes) == pytest.approx(1)
        assert sum(node.answer_attention for node in attended.nodes) == pytest.approx(1)


def test_an_rnn_shows_its_words_without_edges(trained, tmp_path):
    config = replace(NO_SSOC, encoder="rnn")
    run(config, trained[1][0] / "data", tmp_path)
    predictions = FGCN.predict(config, Trained(tmp_path, explain=True), [LESSON])
    graphs = [e for p in predictions for e in p.evidence if isinstance(e, GraphEvidence)]
    assert [node.word for node in graphs[0].nodes] == ["rivers", "carve", "deep", "canyons"]
    assert all(not graph.edges and "uses no edges" in graph.note for graph in graphs)


def test_no_questions_and_no_answer_key(trained):
    unkeyed = replace(LESSON, questions=(replace(LESSON.questions[0], answer=None),))
    empty = replace(LESSON, questions=())
    assert not list(FGCN.predict(NO_SSOC, Trained(trained[0][0]), [empty]))
    (prediction,) = FGCN.predict(NO_SSOC, Trained(trained[0][0]), [empty, unkeyed])
    assert sum(prediction.probabilities) == pytest.approx(1)


def test_weights_of_another_config_are_refused(trained):
    with pytest.raises(InputError, match="do not fit"):
        list(FGCN.predict(replace(NO_SSOC, hidden=3), Trained(trained[0][0]), [LESSON]))
