"""S-Net's evidence extraction: from a passage and a question to a span.

Shapes: B questions, P passage tokens, Q question tokens, H hidden width, M = 2H.
"""

import torch
from torch import Tensor, nn

from tqa_lib.gennet.batches import Reading
from tqa_lib.gennet.config import Network
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.layers import Attention, Embedder, Memory
from tqa_lib.gennet.networks.recurrent import BiGRU
from tqa_lib.training import devices
from tqa_lib.training.dropout import Dropout


class Extractor(nn.Module):
    """Gated attention of the passage over the question, then a two-step pointer network."""

    def __init__(self, network: Network, corpus: Corpus) -> None:
        super().__init__()
        hidden = network.hidden
        self.embed = Embedder(network, corpus)
        self.dropout = Dropout(network.dropout)
        self.encoder = BiGRU(self.embed.width, hidden)
        self.align = Attention(2 * hidden, 2 * hidden, hidden)
        self.gate = nn.Linear(4 * hidden, 4 * hidden)
        self.matcher = BiGRU(4 * hidden, hidden)
        self.pool = Attention(2 * hidden, 1, hidden)
        self.point = Attention(2 * hidden, 2 * hidden, hidden)
        self.advance = nn.GRUCell(2 * hidden, 2 * hidden)

    def forward(self, batch: Reading) -> Tensor:
        """The scores (B, 2, P) of each token as the span's first and as its last."""
        table = self.embed.table(batch.words)
        # This layer does not see the question, so it reads a passage once for all of them.
        passages, questions_BQM = (
            self.dropout(self.encoder(self.embed(table, text), text.lengths_B)[0])
            for text in (batch.passages, batch.questions)
        )
        passage_of = devices.moved(batch.passage_of_B, passages.device)
        attended_BPM = self._attend(passages, questions_BQM, batch)
        joined = torch.cat([passages.index_select(0, passage_of), attended_BPM], dim=2)
        lengths_B = batch.passages.lengths_B[batch.passage_of_B]
        matched_BPM, _ = self.matcher(self.gate(joined).sigmoid_() * joined, lengths_B)

        question = self.pool.remember(questions_BQM, batch.questions.mask_BT)
        state_B1M, _ = self.pool(question, questions_BQM.new_ones(len(passage_of), 1, 1))
        passage = self.point.remember(self.dropout(matched_BPM), batch.passages.mask_BT[passage_of])
        return self._point(passage, state_B1M)

    def loss(self, batch: Reading, spans_B2: Tensor) -> Tensor:
        """The mean cross-entropy of the two pointers."""
        return nn.functional.cross_entropy(self(batch).flatten(0, 1), spans_B2.flatten())

    def _point(self, passage: Memory, state_B1M: Tensor) -> Tensor:
        """In float32, because the gradient is a sum over tokens that nearly cancels."""
        passage = Memory(passage.states_BSM.float(), passage.keys_BSH.float(), passage.mask_BS)
        state_B1M = state_B1M.float()
        with devices.without_autocast(state_B1M.device):
            pointed_B1M, first_B1P = self.point(passage, state_B1M)
            state_BM = self.advance(pointed_B1M[:, 0], state_B1M[:, 0])
            _, last_B1P = self.point(passage, state_BM[:, None])
        return torch.cat([first_B1P, last_B1P], dim=1)

    def _attend(self, passages: Tensor, questions_BQM: Tensor, batch: Reading) -> Tensor:
        """Each passage token's summary of the question (B, P, M).

        A CPU takes a question at a time: its P x Q x H pairs then have no padding and stay in the
        cache.
        """
        if devices.prefers_fused(passages.device):
            asked_BPM = passages.index_select(0, devices.moved(batch.passage_of_B, passages.device))
            memory = self.align.remember(questions_BQM, batch.questions.mask_BT)
            return self.align(memory, asked_BPM)[0]
        queries = self.align.query(passages).unbind()
        keys = self.align.key(questions_BQM).unbind()
        lengths, passage_of = batch.questions.lengths_B.tolist(), batch.passage_of_B.tolist()
        weights = [
            self.align.scores(queries[passage], key[:length]).softmax(dim=0)
            for key, length, passage in zip(keys, lengths, passage_of, strict=True)
        ]
        weights_BQP = nn.utils.rnn.pad_sequence(weights, batch_first=True)
        return weights_BQP.mT @ questions_BQM


def likeliest_spans(scores_B2P: Tensor, max_span: int) -> Tensor:
    """The first and last token (B, 2) of the best span of at most `max_span` tokens."""
    first_BP, last_BP = scores_B2P.unbind(1)
    width = min(max_span, first_BP.shape[1])
    ahead = nn.functional.pad(last_BP, (0, width - 1), value=-torch.inf).unfold(1, width, 1)
    best_B = (first_BP[:, :, None] + ahead).flatten(1).argmax(dim=1)
    return torch.stack([best_B // width, best_B // width + best_B % width], dim=1)
