"""Training speed of GenNet's generator against the same networks written plainly.

    python -m benchmarks.gennet --data PATH

The plain form takes questions in random order, reads a passage once per question with PyTorch's
GRU, attends over padded tensors, and has a softmax over the whole vocabulary. It uses the
networks' own weights, so the tests also use it as their oracle.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from tqa_lib.gennet.batches import Tokens, Words, by_passage, padded, reading, tensors
from tqa_lib.gennet.config import GenNetConfig, corpus_of, extraction_of, synthesis_of
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.extractor import Extractor
from tqa_lib.gennet.networks.layers import Attention
from tqa_lib.gennet.networks.recurrent import BiGRU
from tqa_lib.gennet.networks.synthesiser import Synthesiser
from tqa_lib.gennet.synthesis import classes_of, targets_of, writable_words
from tqa_lib.spec.settings import Precision
from tqa_lib.training.loop import autocast, shuffled
from tqa_lib.training.optimizer import Adam


def plain_gru(layer: BiGRU, inputs: Tensor, tokens: Tokens) -> Tensor:
    """Each direction over padded input, which on a CPU is much faster than a packed sequence."""
    mask, steps = tokens.mask_BT, torch.arange(inputs.shape[1])
    flip = torch.arange(len(inputs))[:, None], (tokens.lengths_B[:, None] - 1 - steps).clamp(min=0)
    start = inputs.new_zeros(1, len(inputs), layer.gru.hidden_size)
    forward, backward = (
        torch.gru(x, start, list(weights), True, 1, 0.0, layer.training, False, True)[0]
        for x, weights in zip((inputs, inputs[flip]), layer.gru.all_weights, strict=True)
    )
    return torch.cat([forward, backward[flip]], dim=2) * mask[:, :, None]


def plain_attention(
    layer: Attention, keys: Tensor, states: Tensor, mask: Tensor, queries: Tensor
) -> tuple[Tensor, Tensor]:
    """The attended states and the log-weights of each query."""
    pairs = torch.tanh((keys[:, None] + layer.query(queries)[:, :, None]) / 2)
    scores = layer.weigh(pairs)[..., 0].masked_fill(~mask[:, None], -torch.inf)
    return scores.softmax(dim=2) @ states, scores.log_softmax(dim=2)


def plain_extractor_loss(
    model: Extractor, corpus: Corpus, rows: np.ndarray, device: str = "cpu"
) -> Tensor:
    """What `Extractor.loss` gives for the gold spans."""
    words, (passages, questions) = _texts(corpus, rows, device)
    table = model.embed.table(words)
    passage, question = (
        model.dropout(plain_gru(model.encoder, model.embed(table, text), text))
        for text in (passages, questions)
    )

    def attend(layer: Attention, states: Tensor, text: Tokens, query: Tensor) -> tuple[Tensor, ...]:
        return plain_attention(layer, layer.key(states), states, text.mask_BT, query)

    joined = torch.cat([passage, attend(model.align, question, questions, passage)[0]], dim=2)
    matched = model.dropout(
        plain_gru(model.matcher, model.gate(joined).sigmoid() * joined, passages)
    )
    state, _ = attend(model.pool, question, questions, question.new_ones(len(rows), 1, 1))
    pointed, first = attend(model.point, matched, passages, state)
    state = model.advance(pointed[:, 0], state[:, 0])[:, None]
    _, last = attend(model.point, matched, passages, state)
    spans = torch.from_numpy(corpus.gold_spans[rows]).to(device)
    return -torch.cat([first, last], dim=1).gather(2, spans[:, :, None]).mean()


def plain_synthesiser_loss(
    model: Synthesiser,
    corpus: Corpus,
    rows: np.ndarray,
    classes: Words,
    targets: Tokens,
    device: str = "cpu",
) -> Tensor:
    """What `Synthesiser.loss` gives for the gold spans."""
    words, (passages, questions) = _texts(corpus, rows, device)
    table, mask = model.embed.table(words), torch.cat([passages.mask_BT, questions.mask_BT], dim=1)
    flags = nn.functional.one_hot(
        torch.from_numpy(corpus.gold_spans[rows]).to(device), passages.places_BT.shape[1]
    )
    marked = torch.cat([model.embed(table, passages), flags.mT], dim=2)
    passage = plain_gru(model.passage_encoder, marked, passages)
    question = plain_gru(model.question_encoder, model.embed(table, questions), questions)
    states = model.dropout(torch.cat([passage, question], dim=1))
    keys, width = model.attend.key(states), model.decoder.hidden_size
    hidden = model.start(torch.cat([passage[:, 0, width:], question[:, 0, width:]], dim=1)).tanh()
    context = hidden.new_zeros(len(rows), 2 * width)
    previous = nn.functional.pad(targets.places_BT[:, :-1], (1, 0))
    readouts = []
    for word in model.embed.dropout(model.embed.table(classes)[previous]).unbind(1):
        hidden = model.decoder(torch.cat([word, context], dim=1), hidden)
        context = plain_attention(model.attend, keys, states, mask, hidden[:, None])[0][:, 0]
        readouts.append(model.readout(torch.cat([word, hidden, context], dim=1)))
    logits = model.output(torch.stack(readouts, dim=1).unflatten(2, (2, width)).amax(dim=2))
    wanted = targets.places_BT.masked_fill(~targets.mask_BT, -100)
    return nn.functional.cross_entropy(logits.flatten(0, 1), wanted.flatten())


def _texts(corpus: Corpus, rows: np.ndarray, device: str) -> tuple[Words, list[Tokens]]:
    passages = corpus.passages.take(corpus.passage_of[rows])
    return tensors(corpus, device, passages, corpus.questions.take(rows))


def _speed(
    model: nn.Module,
    loss: Callable[[np.ndarray], Tensor],
    batches: list[np.ndarray],
    precision: Precision,
) -> float:
    """Questions per second of CPU time, with batching and the optimiser, after one warm-up step."""
    optimizer, times = Adam(model.train(), clip=10), []
    for rows in [batches[0], *batches]:
        with autocast(precision, "cpu"):
            value = loss(rows)
        value.backward()
        optimizer.step(1e-3)
        times.append(time.process_time())
    return sum(map(len, batches)) / (times[-1] - times[0])


def measure(
    config: GenNetConfig, corpus: Corpus, count: int, precision: Precision, plain: bool
) -> tuple[float, float]:
    """The extractor's and the synthesiser's speed over `count` batches of an epoch."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    own, _ = corpus.divide(config.generator_share)
    lengths = corpus.passages.lengths[corpus.passage_of]

    def sample(rows: np.ndarray) -> list[np.ndarray]:
        """Batches evenly spread from an epoch's shortest to its longest."""
        size = config.train.batch_size
        if plain:
            epoch = [rows[places] for places in shuffled(len(rows), size, rng)]
        else:
            epoch = by_passage(corpus, rows, size, rng)
        epoch.sort(key=lambda batch: lengths[batch].max())
        return [epoch[int((i + 0.5) * len(epoch) / count)] for i in range(count)]

    synthesis = synthesis_of(config)
    answers = corpus.answers(own)
    writable = np.arange(corpus.vocabulary) if plain else writable_words(answers, synthesis.words)
    classes = classes_of(corpus, writable, "cpu")
    extractor = Extractor(extraction_of(config).network, corpus)
    synthesiser = Synthesiser(synthesis.network, corpus, len(writable))

    def extractor_loss(rows: np.ndarray) -> Tensor:
        if plain:
            return plain_extractor_loss(extractor, corpus, rows)
        spans = torch.from_numpy(corpus.gold_spans[rows])
        return extractor.loss(reading(corpus, rows, "cpu"), spans)

    def synthesiser_loss(rows: np.ndarray) -> Tensor:
        targets = padded(targets_of(corpus.answers(rows), writable, synthesis.max_answer), "cpu")
        if plain:
            return plain_synthesiser_loss(synthesiser, corpus, rows, classes, targets)
        spans = torch.from_numpy(corpus.gold_spans[rows])
        return synthesiser.loss(reading(corpus, rows, "cpu"), spans, classes, targets)

    with_span = own[corpus.gold_rouge[own] >= config.extractor.min_rouge]
    return (
        _speed(extractor, extractor_loss, sample(with_span), precision),
        _speed(synthesiser, synthesiser_loss, sample(own), precision),
    )


def main() -> None:
    from tqa_lib.gennet.preparation import prepare_task
    from tqa_lib.qa.datasets.catalog import open_race

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", help="RACE (default: the bundled sample)")
    parser.add_argument("--batches", type=int, default=6, help="timed for each figure")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    config, data = GenNetConfig(), open_race(arguments.data)
    corpus = Corpus.load(prepare_task(corpus_of(config), data))

    print(f"Questions per CPU-second on {data.name}\n{'':20}{'extractor':>16}{'synthesiser':>16}")
    plain = measure(config, corpus, arguments.batches, "float32", plain=True)
    print(f"{'plain, float32':20}" + "".join(f"{speed:16.1f}" for speed in plain), flush=True)
    precisions: tuple[Precision, ...] = ("float32", "bfloat16")
    for precision in precisions:
        own = measure(config, corpus, arguments.batches, precision, plain=False)
        cells = (
            f"{speed:.1f} ({speed / base:.1f}x)" for speed, base in zip(own, plain, strict=True)
        )
        print(f"{'GenNet, ' + precision:20}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
