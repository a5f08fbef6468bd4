"""Questions per second, batching included: the plain f-GCN beside the tuned one.

With `--prepared` it needs only torch, PyG and NumPy, so it runs on any GPU box.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from benchmarks.plain import PlainNetwork, plain_batch
from tqa_lib.fgcn import FGCN, ssoc, training
from tqa_lib.fgcn.examples import Examples
from tqa_lib.fgcn.network import Network
from tqa_lib.fgcn.training import Problems
from tqa_lib.spec.settings import Precision
from tqa_lib.training.loop import autocast
from tqa_lib.training.memory import keep_freed_memory
from tqa_lib.training.optimizer import Adam

CONFIG = FGCN.config
TUNED_STEPS = 6
"""For each step of the plain network, so that both are timed for about as long."""

Step = Callable[[Problems], None]


def plain_step(examples: Examples, device: str) -> Step:
    network = PlainNetwork(CONFIG, examples.vectors).to(device)
    optimizer = torch.optim.Adam(network.parameters(), CONFIG.train.lr)

    def step(problems: Problems) -> None:
        scores = network(plain_batch(examples, problems[0], CONFIG, device))
        optimizer.zero_grad()
        cross_entropy(scores, torch.tensor(problems[1], device=device)).backward()
        optimizer.step()

    return step


def tuned_step(examples: Examples, device: str, precision: Precision) -> Step:
    network = Network(CONFIG, examples.vectors).to(device)
    optimizer = Adam(network)

    def step(problems: Problems) -> None:
        with autocast(precision, device):
            loss = training.loss(network, training.labelled(examples, problems, CONFIG, device))
        loss.backward()
        optimizer.step(CONFIG.train.lr)

    return step


def rates(
    examples: Examples,
    epoch: Callable[[np.random.Generator], Iterator[Problems]],
    device: str,
    rounds: int,
) -> dict[str, float]:
    """Problems per second. The networks take turns, so that a busy machine slows them alike."""
    networks = {
        "plain": (plain_step(examples, device), 1),
        "float32": (tuned_step(examples, device, "float32"), TUNED_STEPS),
        "bfloat16": (tuned_step(examples, device, "bfloat16"), TUNED_STEPS),
    }
    streams = {name: _endless(epoch) for name in networks}
    done, seconds = dict.fromkeys(networks, 0), dict.fromkeys(networks, 0.0)
    warm_up = rounds // 4
    for turn in range(warm_up + rounds):
        for name, (step, steps) in networks.items():
            started, count = _clock(device), 0
            for problems in itertools.islice(streams[name], steps):
                step(problems)
                count += len(problems[1])
            if turn >= warm_up:
                seconds[name] += _clock(device) - started
                done[name] += count
    return {name: done[name] / seconds[name] for name in networks}


def _endless(epoch: Callable[[np.random.Generator], Iterator[Problems]]) -> Iterator[Problems]:
    for seed in itertools.count():
        yield from epoch(np.random.default_rng(seed))


def _clock(device: str) -> float:
    if device == "cpu":
        return time.process_time()
    torch.accelerator.synchronize()
    return time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", help="TQA's folder or archive; default: as in a sweep")
    source.add_argument("--prepared", type=Path, help="the folder that a run with --data names")
    parser.add_argument("--device", default="cpu", help="such as cpu or cuda")
    parser.add_argument("--rounds", type=int, default=20, help="turns that each network is timed")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not args.prepared:
        from tqa_lib.qa.datasets.catalog import open_tqa

        data = open_tqa(args.data)
        assert FGCN.prepare
        args.prepared = FGCN.prepare(CONFIG, data)
        print(f"{data.name}, prepared in {args.prepared}")

    torch.set_num_threads(1)
    keep_freed_memory()
    examples = Examples.load(args.prepared)
    tasks = {
        "supervised": partial(training.questions, examples, CONFIG.train.batch_size),
        "SSOC": partial(ssoc.epoch, examples, FGCN.stages(CONFIG)[0].config),
    }
    print(f"Problems per second on {args.device}, one thread")
    for task, epoch in tasks.items():
        measured = rates(examples, epoch, args.device, args.rounds)
        for name, rate in measured.items():
            print(f"{task:<11}{name:<9}{rate:8.1f}{rate / measured['plain']:7.1f}x")


if __name__ == "__main__":
    main()
