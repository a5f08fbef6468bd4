import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from tqa_lib.sweeps.gennet_race import study

from tests.gennet.small import SMALL, change, colour_lessons, corpus_from, run, with_questions
from tqa_lib import Trial
from tqa_lib.gennet import GENNET
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.synthesis import stored_answers
from tqa_lib.qa.datasets.catalog import open_tqa
from tqa_lib.qa.datasets.formats import squad
from tqa_lib.qa.datasets.tasks import load_task
from tqa_lib.spec.data import HELD_OUT
from tqa_lib.training import weights


def run_on(config, folder, *parts):
    corpus = corpus_from(*parts)
    corpus.save(folder / "corpus")
    return corpus, run(config, folder / "corpus", folder)


def generated(corpus, done):
    answers = stored_answers(Trial(0, done.trained.output, stages=done.trained.stages))
    return [corpus.text(answers[row]) for row in range(len(answers))]


def stages_of(config):
    found, pending = {}, list(GENNET.stages(config))
    for stage in pending:
        found[stage.name] = stage.config
        pending += stage.needs
    return found


@pytest.fixture(scope="module")
def task(race):
    return load_task(race)


@pytest.fixture(scope="module")
def original(task, tmp_path_factory):
    return run_on(SMALL, tmp_path_factory.mktemp("original"), task.train, task.dev, task.scored)


def test_scrambling_the_test_key_changes_no_prediction(task, original, tmp_path):
    scrambled = with_questions(task.scored, lambda q: replace(q, answer=(q.answer + 1) % 4))
    _, done = run_on(SMALL, tmp_path, task.train, task.dev, scrambled)
    before = original[1].outcomes
    assert done.outcomes.predictions == before.predictions
    untimed = {"answer_seconds": 0}
    assert done.outcomes.metrics | untimed == before.metrics | untimed
    assert done.outcomes.scores.tolist() != before.scores.tolist()


def test_the_generated_answer_does_not_depend_on_the_options(task, original, tmp_path):
    other = with_questions(task.scored, lambda q: replace(q, choices=("zebra", "a kite"), answer=0))
    after = run_on(SMALL, tmp_path, task.train, task.dev, other)
    assert generated(*after) == generated(*original)
    assert len(set(generated(*after)[-18:])) > 1


def test_answers_are_generated_for_every_question_but_the_generators_own(corpus, finished):
    own, _ = corpus.divide(SMALL.generator_share)
    assert [row for row, text in enumerate(generated(corpus, finished)) if not text] == list(own)


def test_it_learns_to_answer_from_the_passage_and_the_controls_cannot(tmp_path):
    config = change(
        SMALL,
        {"train.epochs": 5, "train.lr": 0.02, "dropout": 0.0, "character_hidden": 0, "hidden": 16},
    )
    parts = [
        colour_lessons(name, count, count) for name, count in zip("abc", (160, 12, 40), strict=True)
    ]
    _, done = run_on(config, tmp_path, *parts)
    assert done.figures["extractor"]["span_f1"] == 1
    assert done.figures["synthesiser"]["rouge_l"] == 1
    assert done.outcomes.mean() == 1
    for answer, accuracy in [("span", 1), ("question", 0.25), ("none", 0.25)]:
        other = change(config, {"selector.answer": answer})
        assert run(other, tmp_path / "corpus", tmp_path / answer).outcomes.mean() == accuracy


def test_it_logs_figures_and_generated_answers(corpus, finished):
    assert {"rouge_l", "no_match_detected", "dev_accuracy"} <= set(finished.outcomes.metrics)
    samples = (finished.trained.output / "generated_answers.txt").read_text()
    assert f"generated: {generated(corpus, finished)[corpus.dev[0]]}\n" in samples


def test_the_extractor_starts_from_its_squad_weights(prepared, tmp_path):
    changes = {"squad": squad.SAMPLE, "selector.answer": "span", "tune_vectors": True}
    done = run(change(SMALL, changes), prepared, tmp_path)
    (stage,) = GENNET.stages(change(SMALL, changes | {"extractor.lr": 1e-30}))
    stage.train(stage.config, Trial(1, tmp_path, prepared, stages=done.trained.stages))
    before, after, trained = (
        weights.load(folder / "extractor.pt")["model"]
        for folder in (tmp_path / "squad", tmp_path, tmp_path / "extractor")
    )
    torch.testing.assert_close(before, {name: after[name] for name in before})
    assert trained["embed.tuning.weight"].any()


@pytest.mark.parametrize("name", ["extractor", "synthesiser", "selector"])
def test_a_resumed_part_equals_an_uninterrupted_one(name, prepared, finished, tmp_path):
    (synthesiser,) = GENNET.stages(SMALL)
    part = {"extractor": synthesiser.needs[0], "synthesiser": synthesiser}.get(name)
    train, config = (part.train, part.config) if part else (GENNET.train, SMALL)

    def interrupt(epoch):
        shutil.copy(epoch.checkpoint, tmp_path / "kept")
        raise InterruptedError

    trial = Trial(0, tmp_path, prepared, "test", finished.trained.stages)
    with pytest.raises(InterruptedError):
        train(config, replace(trial, on_epoch=interrupt))
    epochs = []
    train(config, replace(trial, checkpoint=tmp_path / "kept", on_epoch=epochs.append))
    assert [epoch.metrics for epoch in epochs] == [finished.epochs[name][1].metrics]
    folders = tmp_path, finished.trained.output.with_name(name)
    resumed, whole = (weights.load(folder / f"{name}.pt")["model"] for folder in folders)
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


def test_in_a_search_on_tqa_the_score_is_of_the_held_out_lessons(tmp_path):
    config, data = change(SMALL, {"train.epochs": 1, "passages": 4}), open_tqa(split=HELD_OUT)
    prepared = GENNET.prepare(config, data)
    done = run(config, prepared, tmp_path, HELD_OUT)
    questions = [q for lesson in load_task(data).scored for q in lesson.questions]
    assert list(done.outcomes.ids) == [q.id for q in questions]
    assert [len(p) for p in done.outcomes.predictions] == [len(q.choices) for q in questions]
    assert done.epochs["selector"][0].metrics["score"] == done.outcomes.mean()
    assert not np.isin(Corpus.load(prepared).dev, Corpus.load(prepared).scored).any()


TRAINED_ROWS = [row for row in study.rows if not row.optional]


def test_each_row_shares_the_stages_that_it_does_not_change():
    base = change(GENNET.config, {"squad": squad.SAMPLE})
    rows = {row.key: stages_of(change(base, row.changes)) for row in TRAINED_ROWS}
    full = rows["full"]
    assert list(full) == ["synthesiser", "extractor", "squad"]
    assert rows["span"] == {name: full[name] for name in ("extractor", "squad")}
    assert rows["question"] == rows["options"] == {}
    assert "squad" not in rows["no_squad"]
    assert [name for name in full if rows["tuned"][name] == full[name]] == ["squad"]
    selector = {"selector.lr": 0.1, "selector.hidden": 3, "selector.dropout": 0.0}
    assert stages_of(change(base, selector)) == full


def test_tables_say_when_squad_was_not_given():
    remarked = [
        row.key for row in TRAINED_ROWS if GENNET.caveat(change(GENNET.config, row.changes))
    ]
    assert remarked == ["full", "tuned", "span"]
    assert not GENNET.caveat(change(GENNET.config, {"squad": squad.SAMPLE}))


def test_the_model_is_declared_without_importing_torch():
    code = "import sys, tqa_lib.gennet; sys.exit('torch' in sys.modules or 'spacy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_time_to_answer_includes_extracting_and_generating(finished):
    stages = finished.trained.stages
    files = stages["extractor"] / "spans.pt", stages["synthesiser"] / "answers.pt"
    upstream = [weights.load(file)["answer_seconds"] for file in files]
    assert finished.outcomes.metrics["answer_seconds"] > sum(upstream) > max(upstream)
