"""From rows of a corpus to tensors.

A batch carries the vector and spelling of each of its distinct words. So no network holds the
frozen vectors, and a word that training never saw needs no special handling.

Shapes: B texts, T tokens, U distinct words, D vector width.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tqa_lib.gennet.corpus import Corpus
from tqa_lib.training.arrays import Ragged
from tqa_lib.training.devices import moved

INFERENCE_BATCH = 64


class Tokens(NamedTuple):
    """Padded texts. Their lengths stay on the CPU."""

    places_BT: Tensor
    lengths_B: Tensor

    @property
    def mask_BT(self) -> Tensor:
        """Which tokens are real."""
        return moved(self._mask_BT(), self.places_BT.device)

    @property
    def real_N(self) -> Tensor:
        """The places of the real tokens, flattened. Selecting by the mask would wait for a GPU."""
        return moved(self._mask_BT().flatten().nonzero()[:, 0], self.places_BT.device)

    def take(self, rows: Tensor) -> "Tokens":
        """The texts of some rows, which are given on the CPU."""
        places = self.places_BT.index_select(0, moved(rows, self.places_BT.device))
        return Tokens(places, self.lengths_B[rows])

    def _mask_BT(self) -> Tensor:
        return torch.arange(self.places_BT.shape[1]) < self.lengths_B[:, None]


class Words(NamedTuple):
    """The distinct words that a batch's `Tokens` point to."""

    numbers_U: Tensor
    vectors_UD: Tensor
    spellings: Tokens


class Reading(NamedTuple):
    """Questions, and once each the passages that they are about."""

    words: Words
    passages: Tokens
    questions: Tokens
    passage_of_B: Tensor
    """It stays on the CPU."""


def tensors(corpus: Corpus, device: str, *texts: Ragged) -> tuple[Words, list[Tokens]]:
    """The distinct words of some texts, and the texts as places among those."""
    numbers, places = np.unique(np.concatenate([t.values for t in texts]), return_inverse=True)
    words = Words(
        tensor(numbers.astype(np.int64), device),
        tensor(corpus.vectors[numbers], device),
        padded(corpus.spellings.take(numbers), device),
    )
    parts = np.split(places, np.cumsum([len(text.values) for text in texts[:-1]], dtype=int))
    return words, [padded(Ragged(p, t.offsets), device) for p, t in zip(parts, texts, strict=True)]


def padded(rows: Ragged, device: str) -> Tokens:
    """Rows of numbers, padded with zeros."""
    return Tokens(tensor(rows.padded().astype(np.int64), device), torch.from_numpy(rows.lengths))


def tensor(array: np.ndarray, device: str) -> Tensor:
    return moved(torch.from_numpy(array), device)


def reading(corpus: Corpus, rows: np.ndarray, device: str) -> Reading:
    """What the generator is shown: neither the options nor the key."""
    passages, passage_of = np.unique(corpus.passage_of[rows], return_inverse=True)
    texts = corpus.passages.take(passages), corpus.questions.take(rows)
    words, tokens = tensors(corpus, device, *texts)
    return Reading(words, tokens[0], tokens[1], torch.from_numpy(passage_of))


def by_passage(
    corpus: Corpus, rows: np.ndarray, size: int, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Batches of passages of about one length, in which a passage's questions stay together.

    With a generator, lengths are blurred a little so that batches differ between epochs, and the
    batches come in random order.
    """
    lengths = corpus.passages.lengths
    if rng:
        lengths = lengths * rng.uniform(0.97, 1.03, len(lengths))
    passages = corpus.passage_of[rows]
    ordered = rows[np.lexsort((passages, lengths[passages]))]
    batches = [ordered[start : start + size] for start in range(0, len(rows), size)]
    return [batches[i] for i in rng.permutation(len(batches))] if rng else batches
