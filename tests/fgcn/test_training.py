import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.fgcn.small import NO_SSOC, SMALL, run
from tqa_lib.fgcn.preparation import make_examples
from tqa_lib.training import weights


def trained(folder):
    return weights.load(folder / "weights.pt")["network"]


def same_weights(a, b):
    return all(torch.equal(value, trained(b)[name]) for name, value in trained(a).items())


@pytest.fixture(scope="module")
def few(task, tmp_path_factory):
    """Prepares three training lessons and the given scored ones."""

    def prepare(scored=task.scored[:2]):
        folder = tmp_path_factory.mktemp("few")
        make_examples(SMALL, task.train[:3], scored).save(folder)
        return folder

    return prepare


def test_the_same_seed_gives_the_same_predictions_and_another_seed_others(few, tmp_path):
    data = few()
    first, again, other = (run(SMALL, data, tmp_path / str(i), s) for i, s in enumerate((0, 0, 1)))
    assert first.predictions == again.predictions
    assert first.predictions != other.predictions


def test_scrambling_the_scored_answers_leaves_the_weights_identical(few, task, tmp_path):
    assert SMALL.ssoc.splits == "train+val"
    scrambled = [
        replace(
            lesson,
            questions=[
                replace(q, answer=(q.answer + 1) % len(q.choices)) for q in lesson.questions
            ],
        )
        for lesson in task.scored[:2]
    ]
    honest, other = run(SMALL, few(), tmp_path / "a"), run(SMALL, few(scrambled), tmp_path / "b")
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert honest.predictions == other.predictions
    assert not np.array_equal(honest.scores, other.scores)


@pytest.mark.parametrize(("splits", "read"), [("train", False), ("train+val", True)])
def test_only_ssoc_val_lets_the_scored_lessons_shape_the_weights(few, task, tmp_path, splits, read):
    config = replace(SMALL, ssoc=replace(SMALL.ssoc, splits=splits))
    run(config, few(task.scored[:1]), tmp_path / "a")
    run(config, few(task.scored[1:2]), tmp_path / "b")
    a, b = (trained(tmp_path / name)["output.weight"] for name in "ab")
    assert torch.equal(a, b) != read


def test_training_starts_from_the_weights_that_ssoc_left(few, tmp_path):
    run(replace(SMALL, train=replace(SMALL.train, lr=1e-12)), few(), tmp_path)
    torch.testing.assert_close(trained(tmp_path), trained(tmp_path / "ssoc"))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_resumed_training_equals_an_uninterrupted_one(few, tmp_path, precision):
    config, data = replace(NO_SSOC, train=replace(SMALL.train, precision=precision)), few()

    def keep(epoch):
        shutil.move(epoch.checkpoint, tmp_path / f"{epoch.number}.pt")

    run(config, data, tmp_path / "whole", on_epoch=keep)
    run(config, data, tmp_path / "resumed", checkpoint=tmp_path / "1.pt")
    assert same_weights(tmp_path / "whole", tmp_path / "resumed")


def test_outcomes_name_each_scored_question_and_agree_with_the_curve(few, task, tmp_path):
    epochs = []
    outcomes = run(NO_SSOC, few(), tmp_path, on_epoch=epochs.append)
    asked = [(lesson.id, q) for lesson in task.scored[:2] for q in lesson.questions]
    assert outcomes.ids.tolist() == [q.id for _, q in asked]
    assert outcomes.groups.tolist() == [q.kind for _, q in asked]
    assert outcomes.clusters.tolist() == [lesson for lesson, _ in asked]
    assert [len(row) for row in outcomes.predictions] == [len(q.choices) for _, q in asked]
    assert epochs[-1].metrics["score"] == outcomes.mean()
    assert (tmp_path / "vectors.txt").read_text().startswith("en_core_web_sm-3.8")


@pytest.mark.parametrize("encoder", ["fgcn1", "fgcn2", "rnn"])
def test_it_can_learn_its_training_questions(task, tmp_path, encoder):
    make_examples(SMALL, task.train[:2], task.train[:2]).save(tmp_path / "data")
    train = replace(SMALL.train, epochs=25, lr=0.02, decay=1)
    config = replace(NO_SSOC, encoder=encoder, dropout=0, train=train)
    assert run(config, tmp_path / "data", tmp_path).mean() > 0.9
