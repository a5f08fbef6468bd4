"""From a decoder's word probabilities to a finished answer.

Shapes: B questions, K beams, V classes, T tokens so far.
"""

from collections.abc import Callable, Container, Sequence

import torch
from torch import Tensor

from tqa_lib.qa.text.vocabulary import PAD, UNKNOWN

State = tuple[Tensor, ...]
"""Tensors of shape (B, K, width)."""


def beam_search(
    step: Callable[[Tensor, State], tuple[Tensor, State]], state: State, beam: int, limit: int
) -> list[list[int]]:
    """Each question's sequence with the best log-probability per token. A beam of 1 is greedy.

    Args:
        step: From the previous classes (B, K) and a state to log-probabilities (B, K, V) and the
            next state. `PAD` starts and ends a sequence.
        state: The state of a single beam before the first step.
        limit: The most tokens in a sequence.
    """
    count, device = len(state[0]), state[0].device
    each_B1 = torch.arange(count, device=device)[:, None]
    written_BKT = torch.full((count, 1, 1), PAD, device=device)
    totals_BK = torch.zeros(count, 1, device=device)
    ended_BK = torch.zeros(count, 1, dtype=torch.bool, device=device)
    for _ in range(limit):
        next_BKV, state = step(written_BKT[:, :, -1], state)
        classes = next_BKV.shape[2]
        stay_V = torch.where(torch.arange(classes, device=device) == PAD, 0.0, -torch.inf)
        extended = (totals_BK[:, :, None] + stay_V.where(ended_BK[:, :, None], next_BKV)).flatten(1)
        totals_BK, best_BK = extended.topk(min(beam, extended.shape[1]))
        parent_BK, word_BK = best_BK // classes, best_BK % classes
        written_BKT = torch.cat([written_BKT[each_B1, parent_BK], word_BK[:, :, None]], dim=2)
        state = tuple(part[each_B1, parent_BK] for part in state)
        ended_BK = word_BK == PAD
        if ended_BK.all():
            break
    lengths_BK = (written_BKT != PAD).sum(dim=2) + ended_BK
    chosen_BT = written_BKT[each_B1[:, 0], (totals_BK / lengths_BK).argmax(dim=1)]
    return [[word for word in words if word != PAD] for words in chosen_BT.tolist()]


def repair(answer: Sequence[int], span: Sequence[int], writable: Container[int]) -> list[int]:
    """Fill in unknown words from the span and remove repeats. If nothing is left, give the span.

    An unknown word stands for one that the decoder cannot write, so each takes the span's next
    such word, and is dropped when there is none.
    """
    rare = iter(dict.fromkeys(word for word in span if word not in writable))
    words: list[int] = []
    for written in answer:
        word = next(rare, None) if written == UNKNOWN else written
        if word is None:
            continue
        words.append(word)
        for size in range(1, len(words) // 2 + 1):
            if words[-size:] == words[-2 * size : -size]:
                del words[-size:]
                break
    return words or list(span)
