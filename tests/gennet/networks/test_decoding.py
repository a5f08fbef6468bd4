import pytest
import torch

from tqa_lib.gennet.networks.decoding import beam_search, repair
from tqa_lib.gennet.networks.extractor import likeliest_spans
from tqa_lib.qa.text.vocabulary import UNKNOWN

# The probability of the end, 1, 2 and 3 after the start, 1, 2 and 3.
TRAP = [[0, 0.6, 0.4, 0], [0.4, 0, 0.3, 0.3], [0, 0, 0, 1], [1, 0, 0, 0]]
LOOP = [[0, 1, 0, 0], [0.1, 0.9, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]]


def decode(tables, beam, limit=5):
    def step(previous, state):
        (which,) = state
        return torch.tensor(tables)[which[:, :, 0], previous].log(), state

    return beam_search(step, (torch.arange(len(tables))[:, None, None],), beam, limit)


def test_a_beam_finds_the_likelier_answer_that_greedy_decoding_misses():
    assert decode([TRAP], beam=1) == [[1]]  # 0.6 x 0.4
    assert decode([TRAP], beam=2) == [[2, 3]]  # 0.4 x 1 x 1


@pytest.mark.parametrize("beam", [2, 64])
def test_each_question_ends_by_itself_or_at_the_limit(beam):
    assert decode([LOOP, TRAP], beam, limit=4) == [[1, 1, 1, 1], [2, 3]]


def test_each_beam_keeps_the_state_of_its_own_words():
    # The state is the first word. Only those that began with 2, the second best, may go on to 3.
    def step(previous, state):
        first = torch.where(state[0] == 0, previous[:, :, None], state[0])
        table = torch.tensor(
            [[0, 0.6, 0.4, 0, 0], [0, 0, 0, 0.5, 0.5], [0, 0, 0, 0, 1], [1, 0, 0, 0, 0]]
        )
        late = torch.where(first == 2, torch.eye(5)[3], torch.eye(5)[0])
        early = table[previous.clamp(max=3)]
        return torch.where(previous[:, :, None] == 4, late, early).log(), (first,)

    assert beam_search(step, (torch.zeros(1, 1, 1, dtype=torch.long),), 2, 6) == [[2, 4, 3]]


@pytest.mark.parametrize(
    ("written", "repaired"),
    [
        ([2, UNKNOWN, 3, UNKNOWN, UNKNOWN], [2, 70, 3, 80]),
        ([2, 2, 2, 3], [2, 3]),
        ([4, 2, 3, 2, 3, 2, 3], [4, 2, 3]),
        ([2, 3, 2], [2, 3, 2]),
        ([], [70, 2, 70, 80]),
    ],
)
def test_repair(written, repaired):
    assert repair(written, span=[70, 2, 70, 80], writable={2, 3, 4}) == repaired


def test_a_span_ends_after_it_starts_and_is_no_longer_than_the_limit():
    scores = torch.tensor([[[0.0, 5, 0, 0, 1], [9, 0, 1, 0, 4]]])
    scores[0, 0, 0] = -9
    assert likeliest_spans(scores, max_span=30).tolist() == [[1, 4]]
    assert likeliest_spans(scores, max_span=3).tolist() == [[1, 2]]
