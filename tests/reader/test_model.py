from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.hub_models import FLAN
from tests.reader.small import config, lesson, question
from tqa_lib.reader.model import Reader, by_length
from tqa_lib.reader.preparation import make_examples
from tqa_lib.reader.pretrained import load_tokenizer
from tqa_lib.reader.prompts import prompt

# Made-up facts, which the model can only get from the text.
LESSON = lesson(
    ["Zorbs are purple.", "Every blick lives in a deep cave on the far side of the mountain."],
    question("Where does a blick live?", "a tree", "the sea", "a cave", "a town", answer=2),
    question("Zorbs are purple.", answer=0),
    question("Zorbs are green.", answer=1),
    question("What color are zorbs?", "red", "purple", "blue", answer=1),
)


@pytest.fixture(scope="module")
def reader():
    return Reader(config(), FLAN)


@pytest.fixture(scope="module")
def examples():
    return list(make_examples(config(), [LESSON]))


def test_flan_t5_answers_from_the_text(reader, examples):
    cave, purple, green, color = reader.probabilities(examples)
    assert (np.argmax(cave), np.argmax(color)) == (2, 1)
    assert purple[0] > max(0.5, green[0])  # The small model leans to "yes" for both.


def test_probabilities_are_the_language_models_own_for_the_replies(reader, examples):
    tokenizer, example = load_tokenizer(FLAN), examples[3]
    asked = tokenizer(prompt(example.question, example.context), return_tensors="pt")
    replies = [tokenizer(r, add_special_tokens=False, return_tensors="pt").input_ids for r in "ABC"]
    likelihoods = np.exp([-reader.lm(**asked, labels=reply).loss.item() for reply in replies])
    [found] = reader.probabilities([example])
    assert found == pytest.approx(likelihoods / likelihoods.sum(), abs=1e-5)


def test_batch_mates_change_nothing(reader, examples):
    for example, together in zip(examples, reader.probabilities(examples), strict=True):
        assert reader.probabilities([example])[0] == pytest.approx(together, abs=1e-5)


def test_adapters_start_as_the_pretrained_model_and_alone_are_trained(tiny, examples):
    adapted = Reader(config(tiny, {"tune": "adapters", "adapter_rank": 2}), tiny)
    assert adapted.probabilities(examples) == Reader(config(tiny), tiny).probabilities(examples)
    # Three attentions of four 16 x 16 layers, and two feed-forwards of two 16 x 32 layers.
    assert sum(map(torch.numel, adapted.tuned().values())) == 2 * (12 * 32 + 4 * 48)


def test_long_prompts_train_in_parts_with_the_whole_batchs_gradient(tiny, examples):
    reader = Reader(config(tiny, {"tune": "all"}), tiny).eval()
    long = [replace(each, tokens=(each.tokens * 30)[: 512 - n]) for n, each in enumerate(examples)]
    answers = torch.tensor([each.question.answer for each in long])
    whole = torch.nn.functional.cross_entropy(reader(long), answers)
    sizes = []
    reader.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    loss = reader.loss(long)
    weights = list(reader.tuned().values())
    torch.testing.assert_close(loss, whole)
    torch.testing.assert_close(
        torch.autograd.grad(loss, weights), torch.autograd.grad(whole, weights)
    )
    assert sizes == [3, 1, 1, 3]  # Forwards, and again backwards.


def test_batches_hold_like_lengths_within_the_budget():
    rows = ["x" * length for length in (5, 1, 20, 2, 3)]
    assert list(by_length(rows, budget=9)) == [[1, 3, 4], [0], [2]]
