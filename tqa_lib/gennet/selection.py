"""The trial itself: train the selector on the passages that the generator has not seen."""

import shutil
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from tqa_lib.gennet import no_match
from tqa_lib.gennet.batches import tensor
from tqa_lib.gennet.config import GenNetConfig, network_of
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.extraction import SPANS, stored_spans
from tqa_lib.gennet.networks.selector import Choice, Selector, choice
from tqa_lib.gennet.rouge import mean_rouge_l
from tqa_lib.gennet.synthesis import ANSWERS, SAMPLES, stored_answers
from tqa_lib.qa.datasets.scoring import score
from tqa_lib.spec.data import HELD_OUT
from tqa_lib.spec.outcomes import Outcomes
from tqa_lib.spec.trial import Trial
from tqa_lib.training import weights
from tqa_lib.training.arrays import Ragged
from tqa_lib.training.devices import ahead
from tqa_lib.training.loop import fit, inference, shuffled

WEIGHTS = "selector.pt"
_INFERENCE_BATCH = 256


def train(config: GenNetConfig, trial: Trial) -> Outcomes:
    """Train, keep the epoch that is best on dev, and only then look at the scored questions."""
    corpus, network = Corpus.load(trial.data), network_of(config, config.selector)
    # The controls leave out the generator's passages too, so that all rows see the same questions.
    _, own = corpus.divide(config.generator_share)
    answers = _answers(config, corpus, trial)
    torch.manual_seed(trial.seed)
    model = Selector(network, corpus)

    def batches(rng: np.random.Generator) -> Iterator[tuple[Choice, torch.Tensor]]:
        for places in shuffled(len(own), network.train.batch_size, rng):
            key = tensor(corpus.key[own[places]], trial.device)
            yield choice(corpus, own[places], answers, trial.device), key

    def accuracy(rows: np.ndarray) -> float:
        chosen = option_scores(model, corpus, rows, answers, trial.device).argmax(axis=1)
        return float(np.mean(chosen == corpus.key[rows]))

    def evaluate() -> dict[str, float]:
        dev = accuracy(corpus.dev)
        # A search prunes on `score` across models, so there it is of the held-out questions.
        return {"dev": dev, "score": accuracy(corpus.scored) if trial.split == HELD_OUT else dev}

    kept = fit(
        model,
        network.train,
        trial,
        batches=lambda rng: ahead(batches(rng), trial.device),
        loss=lambda batch: nn.functional.cross_entropy(model(batch[0]), batch[1]),
        evaluate=evaluate,
        choose_by="dev",
    )
    with inference(model, network.train.precision, trial.device):
        dev = option_scores(model, corpus, corpus.dev, answers, trial.device)
        started = time.perf_counter()
        scored = option_scores(model, corpus, corpus.scored, answers, trial.device)
        seconds = time.perf_counter() - started
    metrics = {"dev_accuracy": kept["dev"], "training_questions": len(own)} | no_match.calibrate(
        dev, corpus.key[corpus.dev], corpus.lesson_numbers(corpus.dev), config.selector.false_alarms
    )
    metrics["answer_seconds"] = seconds + _seconds_upstream(trial)
    if answers is not None:
        metrics["rouge_l"] = mean_rouge_l(answers.take(corpus.dev), corpus.answers(corpus.dev))
    if config.selector.answer == "generated":
        shutil.copyfile(trial.stages["synthesiser"] / SAMPLES, trial.output / SAMPLES)
    weights.save(
        trial.output / WEIGHTS,
        model=model.state_dict(),
        vocabulary=corpus.words[: corpus.vocabulary],
        threshold=metrics["no_match_threshold"],
    )
    return score(corpus.asked(corpus.scored), probabilities(scored), metrics)


def option_scores(
    model: Selector, corpus: Corpus, rows: np.ndarray, answers: Ragged | None, device: str
) -> np.ndarray:
    """A row of scores for each question, padded with minus infinity."""
    scores = np.full((len(rows), corpus.options_of.lengths.max()), -np.inf)
    for start in range(0, len(rows), _INFERENCE_BATCH):
        places = slice(start, start + _INFERENCE_BATCH)
        batch = model(choice(corpus, rows[places], answers, device)).cpu().numpy()
        scores[places, : batch.shape[1]] = batch
    return scores


def probabilities(scores: np.ndarray) -> list[np.ndarray]:
    """The softmax of each row, without its padding."""
    shares = torch.from_numpy(scores).softmax(dim=1).numpy()
    return [row[real] for row, real in zip(shares, scores != -np.inf, strict=True)]


def _seconds_upstream(trial: Trial) -> float:
    """What the stages spent on the scored questions, which is most of the time to answer them."""
    written = {"extractor": SPANS, "synthesiser": ANSWERS}
    paths = (trial.stages[name] / file for name, file in written.items() if name in trial.stages)
    return sum(weights.load(path)["answer_seconds"] for path in paths)


def _answers(config: GenNetConfig, corpus: Corpus, trial: Trial) -> Ragged | None:
    match config.selector.answer:
        case "generated":
            return stored_answers(trial)
        case "span":
            return corpus.span_words(np.arange(len(corpus.ids)), stored_spans(trial))
        case "question":
            return corpus.questions
        case "none":
            return None
