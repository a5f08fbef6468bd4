"""From a passage and a question to a span, and from that to an answer. It is shown no options."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from tqa_lib import tfidf_scores
from tqa_lib.gennet.networks.extractor import likeliest_spans
from tqa_lib.gennet.pretrained.config import Models
from tqa_lib.reader import int8
from tqa_lib.reader.encoder import SentenceEncoder
from tqa_lib.reader.model import by_length
from tqa_lib.reader.pretrained import load_extractor, load_reader, load_tokenizer

# RACE often has no space between sentences.
_SENTENCE_BREAK = re.compile(r'(?<=[.?!])\s+|(?<=[.?!]")\s+|(?<=[a-z][.?!])(?=[A-Z])')
_BATCH_TOKENS, _MOST_TOKENS, _MAX_SPAN, _MAX_ANSWER = 1536, 256, 30, 16


class Extracted(NamedTuple):
    span: str = ""
    evidence: str = ""
    """What the synthesiser reads: the sentences that the span touches."""
    confidence: float = 0.0


class Generator:
    """Each model is loaded when it is first needed."""

    def __init__(self, models: Models, in_8_bits: bool, device: str) -> None:
        self._models, self._device = models, device
        self._in_8_bits = in_8_bits and int8.runs_on(device)

    @cached_property
    def embed(self) -> SentenceEncoder:
        encoder = SentenceEncoder(self._models.encoder, "float32")
        self._ready(encoder.model)
        return encoder

    @torch.no_grad()
    def extract(
        self, passages: Sequence[str], questions: Sequence[str], sentences: int
    ) -> list[Extracted]:
        tokenizer, model = self._extractor
        contexts = self._closest(passages, questions, sentences)
        encoded = tokenizer(
            list(map(_asked, questions)),
            contexts,
            truncation=True,
            max_length=_MOST_TOKENS,
            return_offsets_mapping=True,
        )
        found = [Extracted()] * len(questions)
        for rows in by_length(encoded.input_ids, _BATCH_TOKENS):
            fed = {
                name: [encoded[name][row] for row in rows] for name in tokenizer.model_input_names
            }
            output = model(**tokenizer.pad(fed, return_tensors="pt").to(self._device))
            scores_B2T = torch.stack([output.start_logits, output.end_logits], dim=1).cpu()
            for row, scores_2T in zip(rows, scores_B2T, strict=True):
                if own := [at for at, part in enumerate(encoded.sequence_ids(row)) if part == 1]:
                    chances_2T = scores_2T[:, own].log_softmax(dim=1)
                    first, last = likeliest_spans(chances_2T[None], _MAX_SPAN)[0].tolist()
                    offsets = encoded.offset_mapping[row]
                    start, end = offsets[own[first]][0], offsets[own[last]][1]
                    confidence = float((chances_2T[0, first] + chances_2T[1, last]).exp())
                    context = contexts[row]
                    found[row] = Extracted(
                        context[start:end], _around(context, start, end), confidence
                    )
        return found

    @torch.no_grad()
    def generate(self, evidence: Sequence[str], questions: Sequence[str]) -> list[str]:
        tokenizer, model = self._synthesiser
        pairs = zip(questions, evidence, strict=True)
        prompts = [f"question: {_asked(question)} context: {text}" for question, text in pairs]
        tokens = tokenizer(prompts, truncation=True, max_length=_MOST_TOKENS).input_ids
        answers: dict[int, str] = {}
        for rows in by_length(tokens, _BATCH_TOKENS):
            batch = tokenizer.pad({"input_ids": [tokens[row] for row in rows]}, return_tensors="pt")
            written = model.generate(
                **batch.to(self._device), max_new_tokens=_MAX_ANSWER, do_sample=False, num_beams=1
            )
            texts = tokenizer.batch_decode(written, skip_special_tokens=True)
            answers.update(zip(rows, texts, strict=True))
        return [answers[row] for row in range(len(prompts))]

    def _closest(self, passages: Sequence[str], questions: Sequence[str], count: int) -> list[str]:
        """For each question, its passage's closest sentences, in the passage's order."""
        split = {text: list(filter(None, _SENTENCE_BREAK.split(text))) or [""] for text in passages}
        ends = np.cumsum([len(own) for own in split.values()])
        embedded = self.embed([sentence for own in split.values() for sentence in own])
        vectors = dict(zip(split, np.split(embedded, ends[:-1]), strict=True))
        contexts = []
        for text, question, asked in zip(passages, questions, self.embed(questions), strict=True):
            scores = vectors[text] @ asked + tfidf_scores(split[text], [question])[0]
            best = np.sort(np.argsort(-scores, kind="stable")[:count])
            contexts.append(" ".join(split[text][number] for number in best))
        return contexts

    @cached_property
    def _extractor(self) -> tuple[Any, Any]:
        source = self._models.extractor
        return load_tokenizer(source), self._ready(load_extractor(source))

    @cached_property
    def _synthesiser(self) -> tuple[Any, Any]:
        source = self._models.synthesiser
        return load_tokenizer(source), self._ready(load_reader(source, "float32"))

    def _ready(self, model: Any) -> Any:
        if self._in_8_bits:
            int8.quantise(model)
        return model.to(self._device)


def _asked(question: str) -> str:
    """Half of RACE's questions are sentences with a gap, and SQuAD has none such."""
    return re.sub(r"\s*_+\s*", " what ", question).strip(" .") + "?" * ("?" not in question)


def _around(text: str, start: int, end: int) -> str:
    cuts = [0, *(gap.end() for gap in _SENTENCE_BREAK.finditer(text)), len(text)]
    return text[max(c for c in cuts if c <= start) : min(c for c in cuts if c >= end)].strip()
