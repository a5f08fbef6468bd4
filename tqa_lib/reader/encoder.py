"""Texts as vectors whose products say how alike they are."""

from collections.abc import Sequence

import numpy as np
import torch

from tqa_lib.reader.config import Source
from tqa_lib.reader.model import by_length
from tqa_lib.reader.pretrained import load_encoder, load_tokenizer

_TOKENS = 256
"""What sentence encoders are trained on. The rest of a longer text is not embedded."""


class SentenceEncoder:
    def __init__(self, source: Source, precision: str) -> None:
        self.tokenizer, self.model = load_tokenizer(source), load_encoder(source, precision)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The mean of each text's token states, at unit length."""
        tokens = self.tokenizer(list(texts), truncation=True, max_length=_TOKENS).input_ids
        vectors = torch.empty(len(texts), self.model.config.hidden_size)
        for rows in by_length(tokens, budget=512):
            batch = self.tokenizer.pad(
                {"input_ids": [tokens[i] for i in rows]}, return_tensors="pt"
            ).to(self.model.device)
            states = self.model(**batch).last_hidden_state.float()
            vectors[rows] = (states * batch.attention_mask[..., None]).sum(dim=1).cpu()
        return torch.nn.functional.normalize(vectors).numpy()
