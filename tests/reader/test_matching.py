import pytest

from tests.reader.small import question
from tqa_lib.reader.examples import Example
from tqa_lib.reader.matching import solved_together

TERMS = tuple("abcde")


def asked(text, terms=TERMS, lesson="L1"):
    return Example(lesson, question(text, *terms), "", [], [])


def test_a_term_goes_to_the_question_that_is_surer_of_it_however_the_terms_are_ordered():
    alone = [[0.9, 0.1, 0, 0, 0], [0, 0, 0.4, 0, 0.6]]
    first, second = solved_together([asked("one"), asked("two", TERMS[::-1])], alone)
    # The assignments (a, c), (b, a) and (b, c) weigh 0.36, 0.06 and 0.04.
    assert first == pytest.approx([36 / 46, 10 / 46, 0, 0, 0], abs=1e-4)
    assert second == pytest.approx([0, 0, 40 / 46, 0, 6 / 46], abs=1e-4)


def test_two_certain_rivals_share_a_term():
    solved = solved_together([asked("one"), asked("two")], [[1, 0, 0, 0, 0]] * 2)
    assert solved[0][0] == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    "examples",
    [
        [asked("one"), asked("two", lesson="L2")],
        [asked("one"), asked("one")],
        [asked("one", TERMS[:4]), asked("two", TERMS[:4])],
        [asked(str(number)) for number in range(6)],
    ],
    ids=["other lessons", "a repeated question", "few choices", "more questions than terms"],
)
def test_what_is_no_matching_exercise_is_left_alone(examples):
    alone = [[0.7, 0.1, 0.1, 0.1, 0][: len(each.question.choices)] for each in examples]
    assert solved_together(examples, alone) == alone
