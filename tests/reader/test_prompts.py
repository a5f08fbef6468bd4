import pytest

from tests.reader.small import question
from tqa_lib.reader.prompts import prompt, queries, replies


def test_choices_are_listed_by_letter_after_the_context():
    asked = question("what melts?", "ice", "rock", "all of the above")
    assert prompt(asked, "Ice melts.") == (
        "Ice melts.\n\nQuestion: What melts?\n\n"
        "Options:\nA. ice\nB. rock\nC. all of the above\n\nAnswer:"
    )
    assert replies(asked) == ("A", "B", "C")


def test_a_true_or_false_question_is_asked_as_a_claim_without_its_blank():
    assert prompt(question("_____ ice melts."), "It does.") == (
        'It does.\n\nBased on the paragraph above, can we conclude that "Ice melts."?\n\n'
        "OPTIONS:\n- yes\n- no"
    )


def test_without_context_no_paragraph_is_mentioned():
    assert prompt(question("Ice melts."), "").startswith('Is it true that "Ice melts."?')


def test_a_blank_to_fill_in_is_kept():
    assert "Question: ___ melts." in prompt(question("___ melts.", "ice", "rock"), "")


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        (("True", " FALSE."), ("yes", "no")),
        (("false", "true"), ("no", "yes")),
        (("true", "false", "unknown"), ("A", "B", "C")),
        (("true", "true"), ("A", "B")),
    ],
)
def test_replies_follow_the_choices_however_they_are_written(choices, expected):
    assert replies(question("Ice melts.", *choices)) == expected


def test_the_search_uses_choices_only_where_they_have_a_topic():
    assert queries(question("Ice melts.")) == ("Ice melts.",)
    assert queries(question("Which?", "ice", "rock")) == ("Which?", "Which? ice rock")
