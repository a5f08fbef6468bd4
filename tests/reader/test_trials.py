import json
import shutil
from dataclasses import replace

import pytest

from tests.hub_models import FLAN
from tests.reader.small import config
from tqa_lib import CHANCE, InputError, Trained, Trial, load_task
from tqa_lib.qa.datasets.catalog import open_race
from tqa_lib.reader import READER
from tqa_lib.reader.examples import read_examples, write_examples

ADAPTERS = {"tune": "adapters", "train_questions": 16, "train.epochs": 2, "train.lr": 0.01}


@pytest.fixture
def run(tmp_path_factory, textbook):
    """Runs a trial, and returns its outcomes and its output folder."""

    def run(settings, data=textbook, prepared=None, seed=0, **trial):
        output = tmp_path_factory.mktemp("trial")
        prepared = prepared or READER.prepare(settings, data)
        return READER.train(settings, Trial(seed, output, prepared, **trial)), output

    return run


def weights(output):
    return (output / "tuned.safetensors").read_bytes()


def test_zero_shot_flan_t5_beats_chance_on_the_questions_that_other_rows_get(run, textbook):
    outcomes, output = run(config())
    chance = CHANCE.score(textbook)
    for names in ("ids", "groups", "clusters"):
        assert list(getattr(outcomes, names)) == list(getattr(chance, names))
    assert outcomes.mean() > chance.mean() + 0.25
    assert "answer_seconds" in outcomes.metrics
    assert json.loads((output / "reader.json").read_text())["commits"]["model"] == FLAN


def test_race_is_fine_tuned_on_and_scored(run, tiny):
    outcomes, _ = run(config(tiny, ADAPTERS), open_race(None, None))
    assert set(outcomes.groups) == {"middle", "high"}
    assert {len(row) for row in outcomes.predictions} == {4}


@pytest.mark.parametrize(
    ("tune", "precision"), [("adapters", "float32"), ("adapters", "bfloat16"), ("all", "float32")]
)
def test_fine_tuning_lowers_the_loss_and_is_what_predict_uses(run, tiny, textbook, tune, precision):
    changes = {"tune": tune, "train.precision": precision, "train.epochs": 3}
    settings, epochs = config(tiny, ADAPTERS | changes), []
    outcomes, output = run(settings, on_epoch=epochs.append)
    assert epochs[-1].metrics["loss"] < epochs[0].metrics["loss"]
    assert epochs[-1].metrics["score"] == outcomes.mean()
    predictions = list(READER.predict(settings, Trained(output), load_task(textbook).scored))
    assert [prediction.question for prediction in predictions] == list(outcomes.ids)
    for prediction, stored in zip(predictions, outcomes.predictions, strict=True):
        assert prediction.probabilities == pytest.approx(stored, abs=1e-4)


def test_the_scored_key_changes_no_weight_and_the_seed_does(run, tiny, textbook, tmp_path):
    settings = config(tiny, ADAPTERS)
    scrambled = shutil.copytree(READER.prepare(settings, textbook), tmp_path / "scrambled")
    wrong = [
        replace(each, question=replace(each.question, answer=int(not each.question.answer)))
        for each in read_examples(scrambled / "scored.jsonl")
    ]
    write_examples(scrambled / "scored.jsonl", wrong)
    (first, output), (second, other) = run(settings), run(settings, prepared=scrambled)
    assert list(first.scores) != list(second.scores)
    assert first.predictions == second.predictions
    assert weights(output) == weights(other) != weights(run(settings, seed=1)[1])


@pytest.mark.parametrize("tune", ["adapters", "all"])
def test_a_trial_resumed_after_any_epoch_ends_the_same(run, tiny, tmp_path, tune):
    settings, checkpoints = config(tiny, ADAPTERS | {"tune": tune}), []

    def keep(epoch):
        checkpoints.append(epoch.checkpoint.rename(tmp_path / f"{epoch.number}.pt"))

    whole, output = run(settings, on_epoch=keep)
    assert len(checkpoints) == 2
    for checkpoint in checkpoints:
        resumed, again = run(settings, checkpoint=checkpoint)
        assert weights(again) == weights(output)
        assert resumed.predictions == whole.predictions


def test_a_worker_needs_no_copy_of_a_model_folder(run, tiny, textbook, tmp_path):
    settings = config(shutil.copytree(tiny, tmp_path / "mine"))
    prepared = READER.prepare(settings, textbook)
    shutil.rmtree(tmp_path / "mine")
    assert run(settings, prepared=prepared)[0].predictions == run(config(tiny))[0].predictions


def test_evidence_is_the_prompt_with_the_retrieved_text_marked(run, tiny, textbook):
    _, output = run(config(tiny))
    lesson = load_task(textbook).scored[0]
    first, *_ = READER.predict(config(tiny), Trained(output, explain=True), [lesson])
    [read] = first.evidence
    assert read.span[1] > 0
    assert read.text[slice(*read.span)] in " ".join(lesson.paragraphs)
    assert lesson.questions[0].text in read.text[read.span[1] :]


def test_a_run_that_cannot_be_restored_says_why(run, tiny):
    settings = config(tiny, ADAPTERS)
    _, output = run(settings)

    def refused(reason, settings=settings):
        with pytest.raises(InputError, match=reason):
            list(READER.predict(settings, Trained(output), []))

    refused("were not tuned from", replace(settings, adapter_rank=3))
    (output / "tuned.safetensors").write_bytes(weights(output)[:100])
    refused("does not hold a whole run")
    (output / "reader.json").write_text('{"format": 2}')
    refused("has format 2")
