"""Training steps of every network of both models, on any device, from prepared arrays."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from tqa_lib.fgcn import FGCN, training
from tqa_lib.fgcn.examples import Examples
from tqa_lib.fgcn.network import Network
from tqa_lib.gennet import GENNET
from tqa_lib.gennet.batches import by_passage, padded, reading, tensor
from tqa_lib.gennet.config import extraction_of, network_of, synthesis_of
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.extractor import Extractor
from tqa_lib.gennet.networks.selector import Selector, choice
from tqa_lib.gennet.networks.synthesiser import Synthesiser
from tqa_lib.gennet.synthesis import classes_of, targets_of, writable_words

_FGCN_VARIANTS: dict[str, dict[str, Any]] = {
    "f-GCN": {},
    "f-GCN2": {"encoder": "fgcn2"},
    "f-GCN, RNN": {"encoder": "rnn"},
    "f-GCN, no visual": {"visual": False},
    "f-GCN2, no visual": {"encoder": "fgcn2", "visual": False},
    "f-GCN, RNN, no visual": {"encoder": "rnn", "visual": False},
    "f-GCN, no flags": {"q_flag": False, "a_flag": False},
}
_GENNET_VARIANTS: dict[str, dict[str, Any]] = {
    "": {},
    ", tuned vectors": {"tune_vectors": True, "character_hidden": 0},
}
_PASSAGES = 200


@dataclass(frozen=True)
class Workload:
    model: Callable[[], nn.Module]
    batch: Callable[[Any, str], Any]
    """From an entry of `epoch` and a device to tensors."""
    loss: Callable[[Any, Any], Tensor]
    epoch: list[Any]
    clip: float | None = None

    def batches(self, device: str) -> Iterator[Any]:
        """For ever."""
        return (self.batch(each, device) for each in itertools.cycle(self.epoch))


def prepare(folder: Path, tqa: str | None, race: str | None) -> None:
    """Write a few hundred lessons of each data set. Unlike the rest, it needs the whole library."""
    from tqa_lib.fgcn.preparation import make_examples
    from tqa_lib.gennet.preparation import encode, read
    from tqa_lib.qa.datasets.catalog import open_race, open_tqa
    from tqa_lib.qa.datasets.tasks import load_task

    def some(lessons: Any) -> Any:
        return lessons[:: max(len(lessons) // _PASSAGES, 1)]

    make_examples(FGCN.config, some(load_task(open_tqa(tqa)).train), ()).save(folder / "fgcn")
    examples = read(some(load_task(open_race(race)).train), GENNET.config.diagrams)
    encode(examples, [], [], text=GENNET.config.text).save(folder / "gennet")


def fgcn_workloads(examples: Examples, base: Any = FGCN.config) -> dict[str, Workload]:
    epoch = list(training.questions(examples, base.train.batch_size, np.random.default_rng(0)))

    def workload(config: Any) -> Workload:
        return Workload(
            lambda: Network(config, examples.vectors),
            lambda problems, device: training.labelled(examples, problems, config, device),
            training.loss,
            epoch,
        )

    return {name: workload(replace(base, **each)) for name, each in _FGCN_VARIANTS.items()}


def gennet_workloads(corpus: Corpus, base: Any = GENNET.config) -> dict[str, Workload]:
    epoch = by_passage(corpus, corpus.train, base.train.batch_size, np.random.default_rng(0))
    writable = writable_words(corpus.answers(corpus.train), base.synthesiser.words)
    classes: dict[str, Any] = {}

    def spans(rows: np.ndarray, device: str) -> tuple[Any, ...]:
        return reading(corpus, rows, device), tensor(corpus.gold_spans[rows], device)

    def answers(rows: np.ndarray, device: str) -> tuple[Any, ...]:
        if device not in classes:
            classes[device] = classes_of(corpus, writable, device)
        targets = targets_of(corpus.answers(rows), writable, base.synthesiser.max_answer)
        return *spans(rows, device), classes[device], padded(targets, device)

    def options(rows: np.ndarray, device: str) -> tuple[Any, ...]:
        return choice(corpus, rows, corpus.questions, device), tensor(corpus.key[rows], device)

    def workloads(config: Any) -> dict[str, Workload]:
        rest = epoch, config.train.clip
        return {
            "extractor": Workload(
                lambda: Extractor(extraction_of(config).network, corpus),
                spans,
                lambda model, batch: model.loss(*batch),
                *rest,
            ),
            "synthesiser": Workload(
                lambda: Synthesiser(synthesis_of(config).network, corpus, len(writable)),
                answers,
                lambda model, batch: model.loss(*batch),
                *rest,
            ),
            "selector": Workload(
                lambda: Selector(network_of(config, config.selector), corpus),
                options,
                lambda model, batch: cross_entropy(model(batch[0]), batch[1]),
                *rest,
            ),
        }

    return {
        f"{part}{variant}": workload
        for variant, changes in _GENNET_VARIANTS.items()
        for part, workload in workloads(replace(base, **changes)).items()
    }


def load(folder: Path, **changes: Any) -> dict[str, Workload]:
    """`changes` are made to both models' default configs."""
    fgcn, gennet = Examples.load(folder / "fgcn"), Corpus.load(folder / "gennet")
    return fgcn_workloads(fgcn, replace(FGCN.config, **changes)) | gennet_workloads(
        gennet, replace(GENNET.config, **changes)
    )


def gradients(model: nn.Module) -> Tensor:
    """All of them end to end, on the CPU."""
    found = (
        torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in model.parameters()
    )
    return torch.cat([gradient.flatten().cpu() for gradient in found])
