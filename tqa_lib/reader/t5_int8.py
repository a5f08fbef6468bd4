"""T5 in 8-bit integers, for the one step of decoding that scores a question's choices.

It reads the weights a matrix at a time, so a model fits in a third of its usual memory.

Shapes: B prompts, T tokens of one, N tokens of several end to end, D width, H heads, K head width.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from tqa_lib import InputError
from tqa_lib.reader.config import Source
from tqa_lib.reader.examples import Example
from tqa_lib.reader.int8 import Linear
from tqa_lib.reader.pretrained import check_reader, fetch, load_config

_ENCODED_TOGETHER, _DECODED_TOGETHER = 8, 64


class _Weights:
    """A model's tensors by name. An open file's pages would count as memory, so none stays open."""

    def __init__(self, folder: Path, config: Any) -> None:
        self.config = config
        self.files: dict[str, Path] = {}
        for path in folder.glob("*.safetensors"):
            with safe_open(path, "pt") as file:
                self.files |= dict.fromkeys(file.keys(), path)

    def __call__(self, name: str) -> Tensor:
        with safe_open(self.files[f"{name}.weight"], "pt") as file:
            return file.get_tensor(f"{name}.weight").to(torch.float32, copy=True)

    def linear(self, *names: str) -> Linear:
        return Linear(*map(self, names))


class _Norm:
    def __init__(self, weights: _Weights, name: str) -> None:
        self.weight, self.epsilon = weights(name), weights.config.layer_norm_epsilon

    def __call__(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x, self.weight.shape, self.weight, self.epsilon)


class _FeedForward:
    def __init__(self, weights: _Weights, at: str) -> None:
        self.is_gated = weights.config.is_gated_act
        inner = ("wi_0", "wi_1") if self.is_gated else ("wi",)
        self.norm = _Norm(weights, f"{at}.layer_norm")
        self.widen = weights.linear(*(f"{at}.DenseReluDense.{name}" for name in inner))
        self.narrow = weights.linear(f"{at}.DenseReluDense.wo")

    def __call__(self, x_ND: Tensor) -> Tensor:
        wide = self.widen(self.norm(x_ND))
        if not self.is_gated:
            return self.narrow(wide.relu_())
        gate, value = wide.chunk(2, dim=1)
        return self.narrow(functional.gelu(gate.contiguous(), approximate="tanh").mul_(value))


class _EncoderBlock:
    def __init__(self, weights: _Weights, number: int) -> None:
        at, self.heads = f"encoder.block.{number}.layer", weights.config.num_heads
        self.norm = _Norm(weights, f"{at}.0.layer_norm")
        self.project = weights.linear(*(f"{at}.0.SelfAttention.{name}" for name in "qkv"))
        self.output = weights.linear(f"{at}.0.SelfAttention.o")
        self.feed_forward = _FeedForward(weights, f"{at}.1")

    def __call__(self, x_ND: Tensor, biases_1HTT: Sequence[Tensor]) -> Tensor:
        projected = self.project(self.norm(x_ND)).view(1, len(x_ND), 3, self.heads, -1)
        prompts = projected.permute(2, 0, 3, 1, 4).split([b.shape[2] for b in biases_1HTT], dim=3)
        attended = [
            functional.scaled_dot_product_attention(q, k, v, bias, scale=1)[0].transpose(0, 1)
            for (q, k, v), bias in zip(prompts, biases_1HTT, strict=True)
        ]
        x_ND += self.output(torch.cat(attended).flatten(1))
        return x_ND.add_(self.feed_forward(x_ND))


class _DecoderBlock:
    def __init__(self, weights: _Weights, number: int) -> None:
        at, heads = f"decoder.block.{number}.layer", weights.config.num_heads
        self.norms = [_Norm(weights, f"{at}.{layer}.layer_norm") for layer in (0, 1)]
        self.own_value, self.own_output = (
            weights.linear(f"{at}.0.SelfAttention.{name}") for name in "vo"
        )
        self.query, self.output = (weights.linear(f"{at}.1.EncDecAttention.{n}") for n in "qo")
        self.key_HKD, self.value_HKD = (
            weights(f"{at}.1.EncDecAttention.{name}").unflatten(0, (heads, -1)) for name in "kv"
        )
        self.feed_forward = _FeedForward(weights, f"{at}.2")

    def __call__(self, x_BD: Tensor, read_BTD: Tensor, padding_B1T: Tensor) -> Tensor:
        x_BD += self.own_output(self.own_value(self.norms[0](x_BD)))  # It attends to itself alone.
        # With one query, it is cheaper to project that than every token's key and value.
        query_BHK = self.query(self.norms[1](x_BD)).unflatten(1, self.key_HKD.shape[:2])
        scores_BHT = torch.einsum("bhk,hkd->bhd", query_BHK, self.key_HKD) @ read_BTD.mT
        attended_BHD = scores_BHT.masked_fill_(padding_B1T, -torch.inf).softmax(dim=2) @ read_BTD
        x_BD += self.output(torch.einsum("bhd,hkd->bhk", attended_BHD, self.value_HKD).flatten(1))
        return x_BD.add_(self.feed_forward(x_BD))


class Int8Reader:
    """Gives what `Reader.probabilities` does, up to rounding."""

    def __init__(self, source: Source) -> None:
        check_reader(source)
        self.config = config = load_config(source)
        if config.model_type != "t5" or config.feed_forward_proj not in ("relu", "gated-gelu"):
            raise InputError(f"int8 is for T5 and Flan-T5, and {source} is neither")
        try:
            self._read(_Weights(fetch(source), config))
        except (KeyError, OSError, SafetensorError) as error:
            raise InputError(f"cannot load the model {source}: {error!r}") from error

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)
    def probabilities(self, examples: Sequence[Example]) -> list[list[float]]:
        """The probability of each choice of each example."""
        found = []
        for start in range(0, len(examples), _DECODED_TOGETHER):
            batch = examples[start : start + _DECODED_TOGETHER]
            read = [
                states
                for first in range(0, len(batch), _ENCODED_TOGETHER)
                for states in self._encode(batch[first : first + _ENCODED_TOGETHER])
            ]
            for example, state_D in zip(batch, self._decode(read), strict=True):
                found.append((self.head[example.replies] @ state_D).softmax(dim=0).tolist())
        return found

    def _read(self, weights: _Weights) -> None:
        config = self.config
        self.embedding = weights("shared")
        has_head = "lm_head.weight" in weights.files
        self.head = weights("lm_head") if has_head else self.embedding * config.d_model**-0.5
        self.by_distance = weights("encoder.block.0.layer.0.SelfAttention.relative_attention_bias")
        self.encoder = [_EncoderBlock(weights, i) for i in range(config.num_layers)]
        self.decoder = [_DecoderBlock(weights, i) for i in range(config.num_decoder_layers)]
        self.norms = [_Norm(weights, f"{part}.final_layer_norm") for part in ("encoder", "decoder")]

    def _encode(self, examples: Sequence[Example]) -> Sequence[Tensor]:
        lengths = [len(example.tokens) for example in examples]
        config, longest = self.config, max(lengths)
        limits = config.relative_attention_num_buckets, config.relative_attention_max_distance
        bias_1HTT = self.by_distance[_buckets(longest, *limits)].permute(2, 0, 1)[None]
        biases = [bias_1HTT[:, :, :length, :length].contiguous() for length in lengths]
        x_ND = self.embedding[[token for example in examples for token in example.tokens]]
        for block in self.encoder:
            x_ND = block(x_ND, biases)
        return self.norms[0](x_ND).split(lengths)

    def _decode(self, read: list[Tensor]) -> Tensor:
        read_BTD = pad_sequence(read, batch_first=True)
        lengths_B11 = torch.tensor([len(states) for states in read])[:, None, None]
        padding_B1T = torch.arange(read_BTD.shape[1]) >= lengths_B11
        x_BD = self.embedding[[self.config.decoder_start_token_id] * len(read)]
        for block in self.decoder:
            x_BD = block(x_BD, read_BTD, padding_B1T)
        return self.norms[1](x_BD)


def _buckets(length: int, count: int, farthest: int) -> Tensor:
    """For each pair of tokens, the row of T5's table of biases that their distance falls in."""
    from transformers.models.t5.modeling_t5 import T5Attention

    places = torch.arange(length)
    return T5Attention._relative_position_bucket(places - places[:, None], True, count, farthest)
