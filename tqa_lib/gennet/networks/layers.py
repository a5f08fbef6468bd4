"""What GenNet's three networks have in common.

Shapes: B texts, K queries, S positions, U distinct words, H hidden width, M memory width.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tqa_lib.gennet.batches import Tokens, Words
from tqa_lib.gennet.config import Network
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.recurrent import BiGRU
from tqa_lib.qa.text.vocabulary import PAD
from tqa_lib.training.dropout import Dropout


class Embedder(nn.Module):
    """A word is its pretrained vector, any tuning of it, and a BiGRU's reading of its bytes."""

    def __init__(self, network: Network, corpus: Corpus) -> None:
        super().__init__()
        width, hidden = corpus.vectors.shape[1], network.character_hidden
        self.width = width + 2 * hidden
        self.dropout = Dropout(network.dropout)
        self.tuning = None
        if network.tune_vectors:
            self.tuning = nn.Embedding.from_pretrained(
                torch.zeros(corpus.vocabulary, width), freeze=False, sparse=True
            )
        self.characters = nn.Embedding(256, hidden) if hidden else None
        self.speller = BiGRU(hidden, hidden) if hidden else None

    def table(self, words: Words) -> Tensor:
        """A row for each distinct word, in the precision of the products that will read it."""
        table = words.vectors_UD
        if self.tuning is not None:
            trained = words.numbers_U < self.tuning.num_embeddings
            # Masked, because the sparse gradient of a `padding_idx` would wait for the GPU.
            table = table + self.tuning(words.numbers_U.where(trained, PAD)) * trained[:, None]
        if self.characters is not None and self.speller is not None:
            spellings = words.spellings
            _, spelt = self.speller(self.characters(spellings.places_BT), spellings.lengths_B)
            table = torch.cat([table, spelt], dim=1)
        if not table.is_meta and torch.is_autocast_enabled(table.device.type):
            return table.to(torch.get_autocast_dtype(table.device.type))
        return table

    def forward(self, table: Tensor, tokens: Tokens) -> Tensor:
        return self.dropout(nn.functional.embedding(tokens.places_BT, table))


class Memory(NamedTuple):
    """States to attend over, with the part of their scores that no query changes."""

    states_BSM: Tensor
    keys_BSH: Tensor
    mask_BS: Tensor


class Attention(nn.Module):
    """Additive attention: position s scores v·tanh(W state_s + U query)."""

    def __init__(self, state_width: int, query_width: int, hidden: int) -> None:
        super().__init__()
        self.key = nn.Linear(state_width, hidden)
        self.query = nn.Linear(query_width, hidden, bias=False)
        self.weigh = nn.Linear(hidden, 1, bias=False)

    def remember(self, states_BSM: Tensor, mask_BS: Tensor) -> Memory:
        """Project the states once for all the queries to come."""
        return Memory(states_BSM, self.key(states_BSM), mask_BS)

    def forward(self, memory: Memory, queries_BKQ: Tensor) -> tuple[Tensor, Tensor]:
        """The attended vectors (B, K, M), and the scores (B, K, S), minus infinity at padding."""
        scores_BKS = self.scores(memory.keys_BSH, self.query(queries_BKQ))
        scores_BKS = scores_BKS.masked_fill(~memory.mask_BS[:, None], -torch.inf)
        return scores_BKS.softmax(dim=2) @ memory.states_BSM, scores_BKS

    def scores(self, keys_SH: Tensor, queries_KH: Tensor) -> Tensor:
        """Every pair's score (K, S), under any leading dimensions, up to a constant.

        tanh(x) is 2·sigmoid(2x) - 1, and a softmax ignores the constant. The sigmoid is several
        times faster on a CPU, and the weights absorb the inner factor.
        """
        pairs_KSH = (keys_SH.unsqueeze(-3) + queries_KH.unsqueeze(-2)).sigmoid_()
        return 2 * (pairs_KSH @ self.weigh.weight[0].to(pairs_KSH.dtype))
