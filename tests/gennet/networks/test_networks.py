import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from benchmarks.gennet import measure, plain_extractor_loss, plain_synthesiser_loss
from tests.gennet.small import SMALL, change
from tqa_lib.gennet.batches import by_passage, padded, reading, tensors
from tqa_lib.gennet.config import extraction_of, synthesis_of
from tqa_lib.gennet.networks.extractor import Extractor
from tqa_lib.gennet.networks.recurrent import BiGRU
from tqa_lib.gennet.networks.selector import Selector, choice
from tqa_lib.gennet.networks.synthesiser import Synthesiser
from tqa_lib.gennet.synthesis import classes_of, targets_of, writable_words
from tqa_lib.training import devices
from tqa_lib.training.arrays import Ragged

NETWORK = extraction_of(SMALL).network
ROWS = np.array([4, 0, 1, 9, 2])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same_loss_and_gradients(loss, expected, parameters):
    parameters = list(parameters)
    torch.testing.assert_close(loss, expected)
    own, plain = (torch.autograd.grad(value, parameters) for value in (loss, expected))
    torch.testing.assert_close(own, plain, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("fused", [False, True])
def test_the_gru_equals_pytorchs_on_packed_sequences(fused, monkeypatch):
    monkeypatch.setattr(devices, "prefers_fused", lambda _: fused)
    layer, lengths = BiGRU(3, 4).double(), torch.tensor([2, 6, 1, 6, 4])
    inputs = torch.randn(5, 7, 3, dtype=torch.float64, requires_grad=True)
    states, last = layer.gru(pack_padded_sequence(inputs, lengths, True, enforce_sorted=False))
    packed = pad_packed_sequence(states, True, total_length=7)[0], last.transpose(0, 1).flatten(1)
    own = layer(inputs, lengths)
    torch.testing.assert_close(own, packed)
    mix = [torch.randn_like(part) for part in own]
    wanted = [inputs, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(out, wanted, mix) for out in (own, packed)))


def test_autocast_leaves_pytorchs_gru_in_float32(monkeypatch):
    layer, lengths = BiGRU(3, 4), torch.tensor([2, 3])
    inputs = torch.randn(2, 3, 3).bfloat16()
    expected = layer(inputs.float(), lengths)
    monkeypatch.setattr(devices, "prefers_fused", lambda _: True)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(layer(inputs, lengths), expected)


def test_the_extractor_equals_its_plain_form(corpus):
    model = Extractor(NETWORK, corpus).eval()
    batch = reading(corpus, ROWS, "cpu")
    assert len(batch.passages.lengths_B) == 3  # For five questions.
    loss = model.loss(batch, torch.from_numpy(corpus.gold_spans[ROWS]))
    expected = plain_extractor_loss(model, corpus, ROWS)
    assert_same_loss_and_gradients(loss, expected, model.parameters())


def test_the_synthesiser_equals_its_plain_form(corpus):
    writable = writable_words(corpus.answers(corpus.train), 30)
    model = Synthesiser(synthesis_of(SMALL).network, corpus, len(writable)).eval()
    classes = classes_of(corpus, writable, "cpu")
    targets = padded(targets_of(corpus.answers(ROWS), writable, 6), "cpu")
    spans = torch.from_numpy(corpus.gold_spans[ROWS])
    loss = model.loss(reading(corpus, ROWS, "cpu"), spans, classes, targets)
    expected = plain_synthesiser_loss(model, corpus, ROWS, classes, targets)
    assert_same_loss_and_gradients(loss, expected, model.parameters())


def test_targets_are_places_in_the_short_list():
    answers = Ragged.of([[9, 4, 9], [7, 12, 4, 9]])
    writable = writable_words(answers, 2)
    assert writable.tolist() == [0, 1, 4, 9]
    assert targets_of(answers, writable, 3).padded().tolist() == [[3, 2, 3, 0], [1, 1, 2, 0]]


def test_the_selector_scores_by_equation_3(corpus):
    model = Selector(NETWORK, corpus).eval()

    def vector(text):
        words, (tokens,) = tensors(corpus, "cpu", Ragged.of([text]))
        return model.encoder.gru(model.embed(model.embed.table(words), tokens))[1].flatten()

    for answers in (corpus.questions, None):
        scores = model(choice(corpus, ROWS, answers, "cpu"))
        for row, own in zip(ROWS, scores, strict=True):
            answer = vector(answers[row]) if answers else torch.zeros(2 * NETWORK.hidden)
            wanted = model.bilinear.weight @ answer + model.bilinear.bias
            expected = [wanted @ vector(corpus.options[o]) for o in corpus.options_of[row]]
            torch.testing.assert_close(own, torch.stack(expected))


def test_a_span_does_not_depend_on_its_batch_mates(corpus):
    model = Extractor(NETWORK, corpus).eval()
    together = model(reading(corpus, ROWS, "cpu"))
    for place in range(len(ROWS)):
        (alone,) = model(reading(corpus, ROWS[place : place + 1], "cpu"))
        torch.testing.assert_close(together[place, :, : alone.shape[1]], alone)
        assert together[place, :, alone.shape[1] :].isneginf().all()


def test_batches_hold_every_question_once_with_its_passage_mates(corpus):
    batches = by_passage(corpus, corpus.train, 6, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(corpus.train)
    assert {len(set(corpus.passage_of[batch])) for batch in batches} == {2}


@pytest.mark.parametrize(("precision", "plain"), [("float32", True), ("bfloat16", False)])
def test_the_benchmark_runs(corpus, precision, plain):
    speeds = measure(change(SMALL, {"tune_vectors": True}), corpus, 1, precision, plain)
    assert np.isfinite(speeds).all()
