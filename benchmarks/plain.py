"""The f-GCN written plainly: the baseline for speed, and the oracle for correctness.

Every candidate is encoded on its own, padded to Appendix B's sizes, with dense adjacency matrices
and stock PyTorch layers. It shares the prepared arrays with the tuned network, and no other code.

Shapes: R candidates, L words, C characters.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from tqa_lib.fgcn.config import NetworkConfig
from tqa_lib.fgcn.examples import EMPTY, IN_PARAGRAPH, IN_TEACHING, Examples
from tqa_lib.training.arrays import Ragged


class Padded(NamedTuple):
    """One text or graph for each candidate."""

    words: Tensor  # [R, L]
    characters: Tensor  # [R, L, C], 0 for none
    mask: Tensor  # [R, L]
    extra: Tensor  # A text's flags [R, L], or a graph's adjacency [R, L, L].


class PlainBatch(NamedTuple):
    question: Padded
    answer: Padded
    context: Padded
    teaching: Padded
    diagram: Padded
    counts: list[int]


def plain_batch(
    examples: Examples, problems: Ragged, config: NetworkConfig, device: str
) -> PlainBatch:
    """Pad each candidate's texts and graphs."""
    readings, caps = problems.values, config.graph
    contexts = IN_PARAGRAPH | (IN_TEACHING if config.visual else 0)

    def padded(rows: list[np.ndarray], extra: np.ndarray) -> Padded:
        width = extra.shape[1]
        words = np.zeros((len(extra), width), dtype=np.int64)
        for i, row in enumerate(rows):
            words[i, : len(row)] = row
        spellings = examples.spellings.take(words.ravel())
        characters = Ragged(spellings.values.astype(np.int64) + 1, spellings.offsets).padded()
        mask = np.arange(width) < np.array([len(row) for row in rows])[:, None]
        arrays = (words, characters.reshape(*words.shape, -1), mask, extra)
        return Padded(*(torch.from_numpy(array).to(device) for array in arrays))

    def texts(ids: np.ndarray, flagged: bool) -> Padded:
        flags = np.zeros((len(ids), config.max_words), dtype=np.float32)
        for i, text in enumerate(examples.texts[t] for t in ids):
            flags[i, : len(text)] = flagged & (text[:, 1] & contexts != 0)
        return padded([examples.texts[t][:, 0] for t in ids], flags)

    def graphs(ids: np.ndarray, cap: int) -> Padded:
        adjacency = np.zeros((len(ids), cap, cap), dtype=np.float32)
        for i, graph in enumerate(ids):
            a = np.eye(len(examples.nodes[graph]))
            first, second = examples.edges[graph].reshape(-1, 2).T
            a[first, second] = a[second, first] = 1
            adjacency[i, : len(a), : len(a)] = a / np.sqrt(np.outer(a.sum(0), a.sum(0)))
        return padded([examples.nodes[graph] for graph in ids], adjacency)

    teaching = readings["teaching"] if config.visual else np.full(len(readings), EMPTY)
    return PlainBatch(
        texts(readings["question"], config.q_flag),
        texts(readings["answer"], config.a_flag),
        graphs(readings["context"], caps.text_nodes),
        graphs(teaching, caps.diagram_nodes),
        graphs(readings["diagram"], caps.question_diagram_nodes),
        problems.lengths.tolist(),
    )


class PlainNetwork(nn.Module):
    """Equations 2 to 7, one line each."""

    def __init__(self, config: NetworkConfig, vectors: np.ndarray) -> None:
        super().__init__()
        self.config = config
        word = vectors.shape[1] + config.char_filters
        state, graph = 2 * config.hidden, config.graph_width
        fused = 2 * graph if config.visual else graph
        context = graph if config.encoder == "fgcn2" else fused

        def encoder() -> nn.Module:
            if config.encoder == "rnn":
                return nn.LSTM(word, (graph + 1) // 2, bidirectional=True)
            return nn.Linear(word, graph, bias=False)

        self.embedding = nn.Embedding.from_pretrained(torch.tensor(vectors), freeze=False)
        self.characters = nn.Embedding(257, config.char_width, padding_idx=0)
        self.char_cnn = nn.Conv1d(
            config.char_width, config.char_filters, config.char_kernel, padding="same"
        )
        self.dropout = nn.Dropout(config.dropout)
        self.rnn_c = nn.LSTM(word + 1, config.hidden, bidirectional=True)
        self.text_encoder, self.diagram_encoder = encoder(), encoder()
        if config.visual:
            self.teaching_encoder = encoder()
        if config.encoder == "fgcn2":
            self.second_gcn = nn.Linear(fused, graph, bias=False)
        self.context_attention, self.diagram_attention = (
            nn.ModuleDict({k: nn.Linear(state, width, bias=False) for k in ("question", "answer")})
            for width in (context, graph)
        )
        self.rnn_s = nn.LSTM(2 * (state + context + graph), config.hidden, bidirectional=True)
        self.output = nn.Linear(state, 1, bias=False)

    def forward(self, batch: PlainBatch) -> Tensor:
        h_q, h_a = self._comprehend(batch.question), self._comprehend(batch.answer)
        h_c = self._encode(self.text_encoder, batch.context)
        if self.config.visual:
            h_d = self._encode(self.teaching_encoder, batch.teaching)
            h_c = torch.cat([h_c, _softmax(h_c @ h_d.mT, batch.teaching.mask) @ h_d], dim=2)  # (3)
        if self.config.encoder == "fgcn2":
            h_c = torch.tanh(batch.context.extra @ self.second_gcn(h_c))  # (4)
        h_qd = self._encode(self.diagram_encoder, batch.diagram)
        features = [h_q, h_a]
        for matrices, h, mask in (
            (self.context_attention, h_c, batch.context.mask),
            (self.diagram_attention, h_qd, batch.diagram.mask),
        ):
            for query in (matrices["question"](h_q), matrices["answer"](h_a)):
                features.append((_softmax(query[:, None] @ h.mT, mask) @ h)[:, 0])  # (6)
        options = pad_sequence(list(torch.cat(features, 1).split(batch.counts)), batch_first=True)
        mask = torch.arange(options.shape[1]) < torch.tensor(batch.counts)[:, None]
        scores = self.output(_run(self.rnn_s, options, mask))[..., 0]  # (7)
        return scores.masked_fill(~mask.to(scores.device), -torch.inf)

    def _embed(self, x: Padded) -> Tensor:
        spelled = x.characters.flatten(0, 1)
        filtered = self.char_cnn(self.characters(spelled).mT)
        pooled = filtered.masked_fill(spelled[:, None] == 0, -torch.inf).amax(dim=2)
        return self.dropout(torch.cat([self.embedding(x.words), pooled.view(*x.mask.shape, -1)], 2))

    def _comprehend(self, text: Padded) -> Tensor:
        inputs = torch.cat([self._embed(text), text.extra[..., None]], dim=2)  # (5)
        states = _run(self.rnn_c, inputs, text.mask)
        return states.masked_fill(~text.mask[..., None], -torch.inf).amax(dim=1)

    def _encode(self, encoder: nn.Module, graph: Padded) -> Tensor:
        if isinstance(encoder, nn.LSTM):
            return _run(encoder, self._embed(graph), graph.mask)[..., : self.config.graph_width]
        return torch.tanh(graph.extra @ encoder(self._embed(graph)))  # (2)


def as_plain(tuned: Mapping[str, Tensor], kernel: int) -> dict[str, Tensor]:
    """The tuned network's weights, or their gradients, under the plain network's names."""
    plain: dict[str, Tensor] = {}
    lstm_names = {"project": "weight_ih", "bias": "bias_ih", "recurrent": "weight_hh"}
    for name, value in tuned.items():
        name = name.replace(".lstm.", ".").replace(".linear.", ".")
        layer, part, *_ = name.split(".")
        if part in lstm_names:
            halves = value.unbind() if part == "recurrent" else value.chunk(2)
            for suffix, half in zip(("l0", "l0_reverse"), halves, strict=True):
                key = f"{layer}.{lstm_names[part]}_{suffix}"
                plain[key] = torch.cat([plain[key], half], dim=1) if key in plain else half
        elif name == "char_cnn.table":
            plain["characters.weight"] = nn.functional.pad(value, (0, 0, 1, 0))
        elif name == "char_cnn.filters.weight":
            plain["char_cnn.weight"] = value.unflatten(1, (kernel, -1)).mT
        else:
            plain[name.replace(".filters.", ".")] = value
    return plain


def _run(lstm: nn.LSTM, inputs: Tensor, mask: Tensor) -> Tensor:
    lengths = mask.sum(dim=1).clamp(min=1).cpu()
    states, _ = lstm(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))
    return pad_packed_sequence(states, batch_first=True, total_length=inputs.shape[1])[0]


def _softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Over a graph's nodes. An empty graph gets no weight."""
    return scores.masked_fill(~mask[:, None], -1e30).softmax(dim=-1) * mask[:, None]
