"""GenNet's selection: from an answer and the options to a score for each option.

Shapes: B questions, K choices, O options in the batch, M twice the hidden width.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tqa_lib.gennet.batches import Tokens, Words, tensors
from tqa_lib.gennet.config import Network
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.layers import Embedder
from tqa_lib.gennet.networks.recurrent import BiGRU
from tqa_lib.training.arrays import Ragged, offsets_of
from tqa_lib.training.devices import moved
from tqa_lib.training.dropout import Dropout


class Choice(NamedTuple):
    """The options of some questions and then, unless there are none, their answers."""

    words: Words
    texts: Tokens
    offered_BK: Tensor
    """It stays on the CPU."""


def choice(corpus: Corpus, rows: np.ndarray, answers: Ragged | None, device: str) -> Choice:
    """A batch for the selector. `answers` has a text for every row of the corpus."""
    options = corpus.options_of.take(rows)
    texts = corpus.options.take(options.values)
    if answers is not None:
        own = answers.take(rows)
        lengths = np.concatenate([texts.lengths, own.lengths])
        texts = Ragged(np.concatenate([texts.values, own.values]), offsets_of(lengths))
    words, (tokens,) = tensors(corpus, device, texts)
    return Choice(words, tokens, torch.from_numpy(options.padded(-1) >= 0))


class Selector(nn.Module):
    """One BiGRU reads the answer and the options, and a bilinear form compares them."""

    def __init__(self, network: Network, corpus: Corpus) -> None:
        super().__init__()
        self.embed = Embedder(network, corpus)
        self.dropout = Dropout(network.dropout)
        self.encoder = BiGRU(self.embed.width, network.hidden)
        self.bilinear = nn.Linear(2 * network.hidden, 2 * network.hidden)

    def forward(self, batch: Choice) -> Tensor:
        """The scores (B, K), minus infinity where a question has fewer choices."""
        embedded = self.embed(self.embed.table(batch.words), batch.texts)
        vectors = self.dropout(self.encoder(embedded, batch.texts.lengths_B)[1])
        question_O, choice_O = moved(batch.offered_BK.nonzero().T.contiguous(), vectors.device)
        options_OM, answers_BM = vectors[: len(question_O)], vectors[len(question_O) :]
        if not len(answers_BM):  # The bias alone is left, which scores an option by itself.
            answers_BM = vectors.new_zeros(len(batch.offered_BK), vectors.shape[1])
        wanted_OM = self.bilinear(answers_BM).float().index_select(0, question_O)
        scores_O = (wanted_OM * options_OM).sum(dim=1)  # Equation 3
        scores_BK = scores_O.new_full(batch.offered_BK.shape, -torch.inf)
        return scores_BK.index_put((question_O, choice_O), scores_O)
