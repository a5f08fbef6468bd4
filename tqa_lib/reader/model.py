"""A pretrained encoder-decoder as a scorer of choices.

Every choice has a one-token reply, so a question costs one pass of the encoder and one step of the
decoder, however many choices it has.
"""

from collections.abc import Iterator, Sequence, Sized
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from tqa_lib.reader.config import ReaderConfig, Source
from tqa_lib.reader.examples import Example
from tqa_lib.reader.pretrained import load_reader

_CPU_BATCH_TOKENS = 1536
_GPU_BATCH_TOKENS = 8192


class Reader(nn.Module):
    """The language model, in which only what `config.tune` names is left to train."""

    def __init__(self, config: ReaderConfig, source: Source) -> None:
        super().__init__()
        self.frozen = config.tune != "all"
        # Small updates vanish in bfloat16, so weights that are trained stay in float32.
        self.precision = config.train.precision
        self.lm = load_reader(source, self.precision if self.frozen else "float32")
        self.lm.requires_grad_(not self.frozen)
        head = self.lm.get_output_embeddings()
        for layer in list(self.lm.modules()):
            if config.tune == "adapters" and isinstance(layer, nn.Linear) and layer is not head:
                Adapter(layer, config.adapter_rank)

    def forward(self, examples: Sequence[Example]) -> Tensor:
        """Logits, [examples, most choices], with -inf past a question's own choices."""
        if self.frozen:
            self.lm.eval()  # Adapters do without dropout, which would rule out fused attention.
        tokens = self._padded([example.tokens for example in examples])
        replies = self._padded([example.replies for example in examples])
        with torch.autocast(tokens.device.type, torch.bfloat16, self.precision == "bfloat16"):
            logits = self.lm(
                input_ids=tokens.clamp(min=0),
                attention_mask=tokens >= 0,
                decoder_input_ids=torch.full_like(
                    tokens[:, :1], self.lm.config.decoder_start_token_id
                ),
                use_cache=False,
            ).logits[:, 0]
        return logits.gather(1, replies.clamp(min=0)).float().masked_fill(replies < 0, -torch.inf)

    def loss(self, examples: Sequence[Example]) -> Tensor:
        """The mean cross-entropy of the right choices.

        Long prompts go through in parts, each computed again for its gradient, so that memory
        holds one part's activations and not the whole batch's.
        """

        # `checkpoint` repeats dropout only on the devices of its tensor arguments.
        def summed(part: Sequence[Example], answers: Tensor) -> Tensor:
            return nn.functional.cross_entropy(self(part), answers, reduction="sum")

        answers = torch.tensor([each.question.answer for each in examples], device=self.lm.device)
        parts = self._parts(examples)
        if len(parts) == 1:
            return summed(examples, answers) / len(examples)
        losses = [
            checkpoint(summed, [examples[row] for row in rows], answers[rows], use_reentrant=False)
            for rows in parts
        ]
        return torch.stack(losses).sum() / len(examples)

    @torch.no_grad()
    def probabilities(self, examples: Sequence[Example]) -> list[list[float]]:
        """The probability of each choice of each example."""
        self.eval()
        found: dict[int, list[float]] = {}
        for rows in self._parts(examples):
            batch = self([examples[row] for row in rows]).softmax(dim=1).tolist()
            found.update(zip(rows, batch, strict=True))
        return [found[row][: len(example.replies)] for row, example in enumerate(examples)]

    def tuned(self) -> dict[str, Tensor]:
        """The parameters that training changes, by name."""
        return {name: value for name, value in self.named_parameters() if value.requires_grad}

    def _parts(self, examples: Sequence[Example]) -> list[list[int]]:
        budget = _CPU_BATCH_TOKENS if self.lm.device.type == "cpu" else _GPU_BATCH_TOKENS
        return list(by_length([example.tokens for example in examples], budget))

    def _padded(self, rows: Sequence[list[int]]) -> Tensor:
        padded = pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=-1)
        return padded.to(self.lm.device)


class Adapter(nn.Module):
    """A low-rank update that attaches itself to a linear layer, and starts at zero (LoRA)."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Linear(layer.in_features, rank, bias=False)
        self.up = nn.Linear(rank, layer.out_features, bias=False)
        nn.init.zeros_(self.up.weight)
        # A hook and not a wrapper, because T5 reads its layers' attributes.
        layer.add_module("adapter", self)
        layer.register_forward_hook(self._add)

    def _add(self, layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        return output + self.up(self.down(inputs[0]))


def by_length(rows: Sequence[Sized], budget: int) -> Iterator[list[int]]:
    """Batches of the indices of rows of like length, which hold `budget` tokens at most, padded.

    A row that is longer than that is a batch by itself.
    """
    batch: list[int] = []
    for index in sorted(range(len(rows)), key=lambda index: len(rows[index])):
        if batch and (len(batch) + 1) * len(rows[index]) > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
