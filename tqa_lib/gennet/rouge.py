"""ROUGE-L, and the span of a passage that has the most of it.

Longest common subsequences are found a word at a time on the bits of an integer (Crochemore et
al. 2001): each zero among the answer's bits is one word in common so far.
"""

from collections.abc import Sequence

from tqa_lib.qa.text.vocabulary import UNKNOWN
from tqa_lib.training.arrays import Ragged


def rouge_l(candidate: Sequence[int], answer: Sequence[int]) -> float:
    """The F1 of the longest common subsequence of two lists of word numbers."""
    places, full = _places(answer), (1 << len(answer)) - 1
    bits = full
    for word in candidate:
        matched = bits & places.get(word, 0)
        bits = ((bits + matched) | (bits - matched)) & full
    return 2 * (len(answer) - bits.bit_count()) / max(len(candidate) + len(answer), 1)


def mean_rouge_l(candidates: Ragged, answers: Ragged) -> float:
    """The mean ROUGE-L of each candidate against its answer."""
    count = len(answers)
    return sum(rouge_l(candidates[i].tolist(), answers[i].tolist()) for i in range(count)) / count


def best_span(passage: Sequence[int], answer: Sequence[int]) -> tuple[int, int, float]:
    """The first and last position of the span with the highest ROUGE-L, and that figure.

    Of equally good spans the earliest wins. With no word in common the result is (0, 0, 0).
    """
    size, places = len(answer), _places(answer)
    full = (1 << size) - 1
    # A word that the answer lacks only lowers the score, so the best span starts and ends on one
    # that it has.
    hits = [(at, places[word]) for at, word in enumerate(passage) if word in places]
    best = (0, 0, 0.0)
    for first, (start, _) in enumerate(hits):
        bits = full
        for last in range(first, len(hits)):
            end, place = hits[last]
            total = end - start + 1 + size
            if 2 * size / total <= best[2]:  # Not even the whole answer would do at this length.
                break
            matched = bits & place
            bits = ((bits + matched) | (bits - matched)) & full
            score = 2 * (size - bits.bit_count()) / total
            if score > best[2]:
                best = (start, end, score)
    return best


def _places(answer: Sequence[int]) -> dict[int, int]:
    """For each word, a bit at each of its positions. Two unknown words are not the same word."""
    places: dict[int, int] = {}
    for at, word in enumerate(answer):
        if word != UNKNOWN:
            places[word] = places.get(word, 0) | 1 << at
    return places
