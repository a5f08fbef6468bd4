import pytest

from tests.qa.datasets.builders import write
from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.formats.squad import SAMPLE, read_squad


def squad(tmp_path, context, *answers):
    qas = [
        {"id": "q", "question": "Who?", "answers": [{"text": text, "answer_start": start}]}
        for text, start in answers
    ]
    content = {"data": [{"paragraphs": [{"context": context, "qas": qas}]}]}
    return read_squad(write(tmp_path / "dev.json", content))[0]


def test_offsets_follow_the_text_when_its_spacing_is_tidied(tmp_path):
    read = squad(tmp_path, "   a cat \r\n saw     a cat", ("a cat", 3), ("a cat", 20), ("saw", 0))
    assert read.context == "a cat saw a cat"
    assert [(q.id, q.start) for q in read.questions] == [("q", 0), ("q#2", 10), ("q#3", 6)]


def test_an_answer_that_is_not_in_the_paragraph_is_skipped(tmp_path):
    read = squad(tmp_path, "a cat", ("a dog", 0))
    assert not read.questions
    assert [skip.reason for skip in read.skipped] == ["the answer is not in the paragraph"]


def test_a_broken_paragraph_is_named(tmp_path):
    with pytest.raises(InputError, match=r"dev\.json: article 1, paragraph 1, context: expected"):
        squad(tmp_path, None)


def test_the_samples_answers_are_spans():
    pairs = [(p.context, q) for p in read_squad(SAMPLE) for q in p.questions]
    assert len(pairs) == 18
    assert all(context[q.start :].startswith(q.answer) for context, q in pairs)
