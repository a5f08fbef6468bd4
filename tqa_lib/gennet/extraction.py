"""The extractor's two stages: pre-training on SQuAD, and training on the data's own spans."""

import time
from collections import Counter
from collections.abc import Iterator

import numpy as np
import torch

from tqa_lib.gennet.batches import INFERENCE_BATCH, Reading, by_passage, reading, tensor
from tqa_lib.gennet.config import Extraction, Network, Pretraining
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.extractor import Extractor, likeliest_spans
from tqa_lib.gennet.rouge import mean_rouge_l
from tqa_lib.spec.trial import Trial
from tqa_lib.training import weights
from tqa_lib.training.devices import ahead
from tqa_lib.training.loop import fit, inference

WEIGHTS, SPANS = "extractor.pt", "spans.pt"


def pretrain(config: Pretraining, trial: Trial) -> dict[str, float]:
    """Train an extractor on SQuAD."""
    corpus = Corpus.load(trial.data)
    torch.manual_seed(trial.seed)
    model = Extractor(config.network, corpus)
    return _fit(model, config.network, config.max_span, corpus, corpus.train, 1, trial)


def train(config: Extraction, trial: Trial) -> dict[str, float]:
    """Train on the generator's passages, then mark a span for every question."""
    corpus = Corpus.load(trial.data)
    torch.manual_seed(trial.seed)
    model = Extractor(config.network, corpus)
    if squad := trial.stages.get("squad"):
        # Not strict, because tuned vectors belong to one vocabulary and so start afresh.
        model.load_state_dict(weights.load(squad / WEIGHTS)["model"], strict=False)
    own, _ = corpus.divide(config.generator_share)
    rows = own[corpus.gold_rouge[own] >= config.min_rouge]
    _fit(model, config.network, config.max_span, corpus, rows, config.min_rouge, trial)

    with inference(model, config.network.train.precision, trial.device):
        parts = [
            extract(model, corpus, part, config.max_span, trial.device)
            for part in (corpus.train, corpus.dev)
        ]
        started = time.perf_counter()
        parts.append(extract(model, corpus, corpus.scored, config.max_span, trial.device))
        seconds = time.perf_counter() - started
    spans = np.concatenate(parts)
    weights.save(trial.output / SPANS, spans=torch.from_numpy(spans), answer_seconds=seconds)
    figures = _figures(corpus, corpus.dev, spans[corpus.dev], config.min_rouge)
    return figures | {"training_questions": len(rows)}


def stored_spans(trial: Trial) -> np.ndarray:
    """The span that the extractor's stage marked for each row."""
    return weights.load(trial.stages["extractor"] / SPANS)["spans"].numpy()


def extract(
    model: Extractor, corpus: Corpus, rows: np.ndarray, max_span: int, device: str
) -> np.ndarray:
    """The first and last token of each row's evidence."""
    spans = np.zeros((len(corpus.ids), 2), dtype=np.int64)
    for batch in by_passage(corpus, rows, INFERENCE_BATCH):
        spans[batch] = (
            likeliest_spans(model(reading(corpus, batch, device)), max_span).cpu().numpy()
        )
    return spans[rows]


def span_f1(found: np.ndarray, gold: np.ndarray) -> float:
    """The F1 of two bags of words, as SQuAD scores an answer."""
    shared = (Counter(found.tolist()) & Counter(gold.tolist())).total()
    return 2 * shared / (len(found) + len(gold))


def _fit(
    model: Extractor,
    network: Network,
    max_span: int,
    corpus: Corpus,
    rows: np.ndarray,
    min_rouge: float,
    trial: Trial,
) -> dict[str, float]:
    def batches(rng: np.random.Generator) -> Iterator[tuple[Reading, torch.Tensor]]:
        for own in by_passage(corpus, rows, network.train.batch_size, rng):
            yield reading(corpus, own, trial.device), tensor(corpus.gold_spans[own], trial.device)

    def evaluate() -> dict[str, float]:
        spans = extract(model, corpus, corpus.watched, max_span, trial.device)
        return _figures(corpus, corpus.watched, spans, min_rouge)

    figures = fit(
        model,
        network.train,
        trial,
        batches=lambda rng: ahead(batches(rng), trial.device),
        loss=lambda batch: model.loss(*batch),
        evaluate=evaluate,
        choose_by="span_f1",
    )
    weights.save(trial.output / WEIGHTS, model=model.state_dict())
    return figures


def _figures(
    corpus: Corpus, rows: np.ndarray, spans: np.ndarray, min_rouge: float
) -> dict[str, float]:
    """F1 against the gold span where there is one, and ROUGE-L against the right option."""
    found, gold = corpus.span_words(rows, spans), corpus.span_words(rows, corpus.gold_spans[rows])
    has_gold = corpus.gold_rouge[rows] >= min_rouge
    f1 = [span_f1(found[i], gold[i]) for i in range(len(rows)) if has_gold[i]]
    return {
        "span_f1": sum(f1) / max(len(f1), 1),
        "span_rouge_l": mean_rouge_l(found, corpus.answers(rows)),
    }
