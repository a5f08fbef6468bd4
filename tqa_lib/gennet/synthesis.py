"""The synthesiser's stage: train it, and generate the answers that the selector will read."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from tqa_lib.base import files
from tqa_lib.gennet.batches import (
    INFERENCE_BATCH,
    Reading,
    Tokens,
    Words,
    by_passage,
    padded,
    reading,
    tensor,
    tensors,
)
from tqa_lib.gennet.config import Synthesis
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.extraction import stored_spans
from tqa_lib.gennet.networks.decoding import repair
from tqa_lib.gennet.networks.synthesiser import Synthesiser
from tqa_lib.gennet.rouge import mean_rouge_l
from tqa_lib.qa.text.vocabulary import PAD, UNKNOWN
from tqa_lib.spec.trial import Trial
from tqa_lib.training import weights
from tqa_lib.training.arrays import Ragged
from tqa_lib.training.devices import ahead
from tqa_lib.training.loop import fit, inference

WEIGHTS, ANSWERS, SAMPLES = "synthesiser.pt", "answers.pt", "generated_answers.txt"
_SAMPLES = 20


def train(config: Synthesis, trial: Trial) -> dict[str, float]:
    """Train on the generator's passages, then answer the questions about all the others."""
    corpus, spans, device = Corpus.load(trial.data), stored_spans(trial), trial.device
    own, selectors = corpus.divide(config.generator_share)
    writable = writable_words(corpus.answers(own), config.words)
    classes = classes_of(corpus, writable, device)
    torch.manual_seed(trial.seed)
    model = Synthesiser(config.network, corpus, len(writable))

    def batch(rows: np.ndarray, marked: np.ndarray) -> tuple[Reading, torch.Tensor, Words, Tokens]:
        targets = padded(targets_of(corpus.answers(rows), writable, config.max_answer), device)
        return reading(corpus, rows, device), tensor(marked, device), classes, targets

    def batches(rng: np.random.Generator) -> Iterator[tuple[Reading, torch.Tensor, Words, Tokens]]:
        for rows in by_passage(corpus, own, config.network.train.batch_size, rng):
            has_gold = corpus.gold_rouge[rows] >= config.min_rouge
            gold = has_gold & (rng.random(len(rows)) < config.gold_share)
            yield batch(rows, np.where(gold[:, None], corpus.gold_spans[rows], spans[rows]))

    def evaluate() -> dict[str, float]:
        # Steadier to stop on than ROUGE-L, and it needs no search.
        dev = by_passage(corpus, corpus.watched, INFERENCE_BATCH)
        losses = [model.loss(*batch(rows, spans[rows])).item() for rows in dev]
        return {"log_likelihood": -float(np.average(losses, weights=[len(rows) for rows in dev]))}

    figures = fit(
        model,
        config.network.train,
        trial,
        batches=lambda rng: ahead(batches(rng), device),
        loss=lambda each: model.loss(*each),
        evaluate=evaluate,
        choose_by="log_likelihood",
    )
    weights.save(trial.output / WEIGHTS, model=model.state_dict(), writable=writable.tolist())

    written: list[list[int]] = [[] for _ in corpus.ids]

    def write(rows: np.ndarray) -> None:
        generated = generate(model, config, corpus, rows, spans[rows], writable, device)
        for row, answer in zip(rows, generated, strict=True):
            written[row] = answer

    with inference(model, config.network.train.precision, device):
        write(selectors)
        write(corpus.dev)
        started = time.perf_counter()
        write(corpus.scored)
        seconds = time.perf_counter() - started
    weights.save(trial.output / ANSWERS, answers=written, answer_seconds=seconds)
    answers = Ragged.of(written)
    files.write_text(trial.output / SAMPLES, _samples(corpus, spans, answers))
    rouge = mean_rouge_l(answers.take(corpus.dev), corpus.answers(corpus.dev))
    return figures | {"rouge_l": rouge, "training_questions": len(own)}


def stored_answers(trial: Trial) -> Ragged:
    """The answer that the synthesiser's stage wrote for each row. Its own rows have none."""
    return Ragged.of(weights.load(trial.stages["synthesiser"] / ANSWERS)["answers"])


def generate(
    model: Synthesiser,
    config: Synthesis,
    corpus: Corpus,
    rows: np.ndarray,
    spans: np.ndarray,
    writable: np.ndarray,
    device: str,
) -> list[list[int]]:
    """An answer for each row, from its span. `writable` is the word of each of the classes."""
    classes, known = classes_of(corpus, writable, device), set(writable.tolist())
    evidence = corpus.span_words(rows, spans)
    place_of = np.zeros(len(corpus.ids), dtype=np.int64)
    place_of[rows] = np.arange(len(rows))
    answers: list[list[int]] = [[] for _ in rows]
    for batch in by_passage(corpus, rows, max(INFERENCE_BATCH // config.beam, 16)):
        places = place_of[batch]
        marked = tensor(spans[places], device)
        shown = reading(corpus, batch, device)
        written = model.generate(shown, marked, classes, config.beam, config.max_answer)
        for place, answer in zip(places, written, strict=True):
            answers[place] = repair(writable[answer].tolist(), evidence[place].tolist(), known)
    return answers


def writable_words(answers: Ragged, size: int) -> np.ndarray:
    """PAD, UNKNOWN and the answers' most frequent words, in order of their numbers."""
    words, counts = np.unique(answers.values[answers.values != UNKNOWN], return_counts=True)
    return np.union1d([PAD, UNKNOWN], words[np.argsort(-counts, kind="stable")[:size]])


def classes_of(corpus: Corpus, writable: np.ndarray, device: str) -> Words:
    """The words that the decoder can write, as it reads them back."""
    return tensors(corpus, device, Ragged.of([writable.tolist()]))[0]


def targets_of(answers: Ragged, writable: np.ndarray, limit: int) -> Ragged:
    """The classes of each answer's first words, and then PAD."""
    places = np.searchsorted(writable, answers.values).clip(max=len(writable) - 1)
    classes = Ragged(np.where(writable[places] == answers.values, places, UNKNOWN), answers.offsets)
    return Ragged.of([[*classes[i][:limit], PAD] for i in range(len(classes))])


def _samples(corpus: Corpus, spans: np.ndarray, answers: Ragged) -> str:
    rows = corpus.dev[:_SAMPLES]
    evidence, right = corpus.span_words(rows, spans[rows]), corpus.answers(rows)
    return "\n".join(
        f"{corpus.ids[row]}\n"
        f"question:  {corpus.text(corpus.questions[row])}\n"
        f"evidence:  {corpus.text(evidence[place])}\n"
        f"generated: {corpus.text(answers[row])}\n"
        f"right:     {corpus.text(right[place])}\n"
        for place, row in enumerate(rows)
    )
