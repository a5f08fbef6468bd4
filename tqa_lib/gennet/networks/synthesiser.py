"""S-Net's answer synthesis: from a passage, its marked span and a question to an answer.

The decoder's classes are a short list of words. Class `PAD` starts and ends an answer.

Shapes: B questions, K beams, P passage tokens, T answer tokens, D word width, H hidden, M = 2H.
"""

import torch
from torch import Tensor, nn

from tqa_lib.gennet.batches import Reading, Tokens, Words
from tqa_lib.gennet.config import Network
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.decoding import State, beam_search
from tqa_lib.gennet.networks.layers import Attention, Embedder, Memory
from tqa_lib.gennet.networks.recurrent import BiGRU
from tqa_lib.training.dropout import Dropout


class Synthesiser(nn.Module):
    """Two BiGRU encoders, and a GRU decoder that attends over both."""

    def __init__(self, network: Network, corpus: Corpus, classes: int) -> None:
        super().__init__()
        hidden = network.hidden
        self.embed = Embedder(network, corpus)
        width = self.embed.width
        self.dropout = Dropout(network.dropout)
        self.passage_encoder = BiGRU(width + 2, hidden)
        self.question_encoder = BiGRU(width, hidden)
        self.start = nn.Linear(2 * hidden, hidden)
        self.decoder = nn.GRUCell(width + 2 * hidden, hidden)
        self.attend = Attention(2 * hidden, hidden, hidden)
        self.readout = nn.Linear(width + 3 * hidden, 2 * hidden)
        self.output = nn.Linear(hidden, classes)

    def loss(self, batch: Reading, spans_B2: Tensor, classes: Words, targets: Tokens) -> Tensor:
        """The cross-entropy per token of `targets`, which are classes and end with `PAD`."""
        memory, state = self._encode(batch, spans_B2)
        previous = targets._replace(places_BT=targets.places_BT.roll(1, dims=1))
        previous_BTD = self.embed(self.embed.table(classes), previous)
        states = []
        for word_B1D in previous_BTD.split(1, dim=1):
            state = self._advance(word_B1D, state, memory)
            states.append(torch.cat(state, dim=2))
        real_N = targets.real_N
        word, state_N, wanted_N = (
            each.flatten(0, 1).index_select(0, real_N)
            for each in (previous_BTD, torch.cat(states, dim=1), targets.places_BT)
        )
        return nn.functional.cross_entropy(self._logits(word, state_N), wanted_N)

    def generate(
        self, batch: Reading, spans_B2: Tensor, classes: Words, beam: int, limit: int
    ) -> list[list[int]]:
        """The classes of each question's answer."""
        memory, start = self._encode(batch, spans_B2)
        table = self.embed.table(classes)

        def step(previous_BK: Tensor, state: State) -> tuple[Tensor, State]:
            word_BKD = table[previous_BK]
            state = self._advance(word_BKD, state, memory)
            return self._logits(word_BKD, torch.cat(state, dim=2)).float().log_softmax(2), state

        return beam_search(step, start, beam, limit)

    def _encode(self, batch: Reading, spans_B2: Tensor) -> tuple[Memory, State]:
        table = self.embed.table(batch.words)
        # The flags differ between a passage's questions, so here each needs its own reading.
        passages = batch.passages.take(batch.passage_of_B)
        positions_P = torch.arange(passages.places_BT.shape[1], device=table.device)
        flags_BP2 = (positions_P[:, None] == spans_B2[:, None]).to(table.dtype)
        marked = torch.cat([self.embed(table, passages), flags_BP2], dim=2)
        passage_BPM, passage_BM = self.passage_encoder(marked, passages.lengths_B)  # Equation 1
        question_BQM, question_BM = self.question_encoder(  # Equation 2
            self.embed(table, batch.questions), batch.questions.lengths_B
        )
        memory = self.attend.remember(
            self.dropout(torch.cat([passage_BPM, question_BQM], dim=1)),
            torch.cat([passages.mask_BT, batch.questions.mask_BT], dim=1),
        )
        backward_BM = torch.cat([last.chunk(2, dim=1)[1] for last in (passage_BM, question_BM)], 1)
        return memory, (
            self.start(backward_BM).tanh()[:, None],
            torch.zeros_like(backward_BM)[:, None],
        )

    def _advance(self, word_BKD: Tensor, state: State, memory: Memory) -> State:
        """From the previous word, state and context to the next state and context."""
        hidden_BKH, context_BKM = state
        inputs = torch.cat([word_BKD, context_BKM], dim=2).flatten(0, 1)
        hidden_BKH = self.decoder(inputs, hidden_BKH.flatten(0, 1)).view_as(hidden_BKH)
        return hidden_BKH, self.attend(memory, hidden_BKH)[0]

    def _logits(self, word: Tensor, state: Tensor) -> Tensor:
        halves = self.readout(torch.cat([word, state], dim=-1)).chunk(2, dim=-1)
        return self.output(torch.maximum(*halves))  # Maxout
