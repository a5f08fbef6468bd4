import shutil

import pytest

from tests.qa.datasets.builders import opened, passage, write
from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.benchmarks import RACE
from tqa_lib.qa.datasets.corpus import read_corpus
from tqa_lib.qa.datasets.lessons import Lesson, Question
from tqa_lib.qa.datasets.splits import Skipped


def test_a_passage_is_a_lesson_of_one_paragraph(tmp_path):
    write(tmp_path / "test/high/7.txt", passage())
    write(tmp_path / "test/high/._7.txt", b"\x00\x05\x16\x07")
    choices = ("blue", "green", "red", "black")
    asked = Question("high-7-1", "Her hat is _ .", choices, 2, "high")
    expected = Lesson("high-7", "high-7", ("Ann has a red hat.",), (asked,))
    assert read_corpus(tmp_path).split("test").lessons == (expected,)


def test_quirks(tmp_path):
    write(tmp_path / "dev/middle/1.txt", passage(questions=[], options=[], answers=[]))
    write(tmp_path / "dev/middle/2.txt", passage(options=[["red", "blue", "red", "tan"]]))
    write(tmp_path / "dev/middle/3.txt", passage(answers=None))
    write(tmp_path / "dev/middle/4.txt", passage(options=[["", "blue", "red", "tan"]]))
    write(tmp_path / "dev/middle/10.txt", passage(answers=["E"]))
    split = read_corpus(tmp_path).split("dev")
    answers = [[q.answer for q in lesson.questions] for lesson in split.lessons]
    assert answers == [[], [2], [None], [1], []]
    assert split.skipped == (Skipped("middle-10-1", "the answer is not among the choices"),)


def test_lists_that_cannot_be_paired_are_refused(tmp_path):
    write(tmp_path / "test/high/7.txt", passage(answers=["A", "B"]))
    with pytest.raises(InputError, match=r"high/7\.txt: 1 questions, .* and 2 answers"):
        read_corpus(tmp_path)


def test_the_tarball_and_its_folder_are_the_same_data(tmp_path):
    tarball = shutil.make_archive(tmp_path / "RACE", "gztar", RACE.sample.parent, "race")
    assert opened(tarball).fingerprint == opened(RACE.sample).fingerprint
    assert list(read_corpus(RACE.sample / "test").sizes) == ["test"]
