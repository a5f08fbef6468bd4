import json

import pytest

from tests.qa.datasets.builders import lesson, question, read_val, write, write_tqa
from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.corpus import read_corpus
from tqa_lib.qa.datasets.lessons import ImageFile, Question, TextBox


def test_the_answer_is_found_by_its_letter_when_letters_are_skipped(tmp_path):
    asked = question(choices={"e": "dry", "a": "hot", "d": "cold", "c": "red"}, answer="d")
    (read,) = read_val(tmp_path, lesson(questions={"Q": asked})).lessons
    assert read.questions == (Question("Q", "Ice is", ("hot", "red", "cold", "dry"), 2, "text_mc"),)


def test_answers_as_people_type_them(tmp_path):
    keys = ["B", " b. ", "(b)", "Cold"]
    questions = {f"Q{n}": question(answer=key) for n, key in enumerate(keys)}
    (read,) = read_val(tmp_path, lesson(questions=questions)).lessons
    assert [q.answer for q in read.questions] == [1, 1, 1, 1]


def test_kinds_come_from_the_subtype_and_else_from_the_choices(tmp_path):
    true_false = {"a": "true", "b": "false"}
    questions = {
        "Q1": question(choices=true_false, questionSubType="True or False"),
        "Q2": question(questionSubType="Matching"),
        "Q3": question(choices=true_false),
        "Q4": question(),
    }
    visual = {"D1": question(imageName="ice_1.png")}
    (read,) = read_val(tmp_path, lesson(questions=questions, diagram_questions=visual)).lessons
    assert " ".join(q.kind for q in read.questions) == "text_tf text_mc text_tf text_mc diagram"


def test_unusable_questions_are_skipped_with_their_reason(tmp_path):
    questions = {
        "Q1": question(answer="z"),
        "Q2": question(choices={"a": "c", "b": "d"}, answer="c"),
        "Q3": question(text=" "),
        "Q4": question(choices={"a": "hot", "b": ""}),
        "Q5": question(choices=dict(zip("abcdefgh", "stuvwxyz", strict=True))),
        "Q6": question(choices={"a": "hot", "A": "wet", "b": "cold"}),
        "Q7": question() | {"answerChoices": ["hot", "cold"]},
        "Q8": question(),
    }
    split = read_val(
        tmp_path,
        lesson(questions=questions, diagram_questions={"D1": question()}),
        lesson("L_0002", topics={"T_1": ""}),
    )
    assert [q.id for read in split.lessons for q in read.questions] == ["Q8"]
    assert {skip.question: skip.reason for skip in split.skipped} == {
        "Q1": "the answer is not among the choices",
        "Q2": "the answer is not among the choices",
        "Q3": "the question has no text",
        "Q4": "fewer than 2 choices",
        "Q5": "more than 7 choices",
        "Q6": "two choices have the same letter",
        "Q7": "answerChoices: expected an object, found a list",
        "D1": "a diagram question that names no image",
        "L_0002_Q": "its lesson has no text",
    }


def test_repeated_ids_become_distinct_even_within_one_object(tmp_path):
    twice = lesson(questions={"Q": question("One"), "R": question("Two")})
    content = json.dumps([twice, twice]).replace('"R"', '"Q"').encode()
    lessons = read_corpus(write_tqa(tmp_path, val=content)).split("val").lessons
    questions = [q for read in lessons for q in read.questions]
    assert [read.id for read in lessons] == ["L_0001", "L_0001#2"]
    assert [q.text for q in questions] == ["One", "Two", "One", "Two"]
    assert len({q.id for q in questions}) == 4


def test_paragraphs_are_the_topics_in_the_order_of_their_numbers(tmp_path):
    record = lesson(
        topics={"T_10": "Ten.", "T_2": "Two\r\n and\u00a0a half. ", "T_3": None},
        adjunctTopics={"Vocabulary": {"ice": "solid water"}, "Recall": {"content": {"text": "?"}}},
    )
    assert read_val(tmp_path, record).lessons[0].paragraphs == ("Two and a half.", "Ten.")


def test_diagrams_keep_their_labels_whatever_their_rectangles(tmp_path):
    image = write(tmp_path / "val/teaching_images/ice_1.png", b"pixels")
    labels = [
        {"text": "flipped", "rectangle": [[30, 5], [10, 20]]},
        {"text": "short", "rectangle": [[1, 2]]},
        {"text": "endless", "rectangle": [[1, 2], ["nan", 3]]},
        {"text": "bare"},
        {"text": "", "rectangle": [[0, 0], [1, 1]]},
    ]
    teaching = {"imageName": "ice_1.png", "imagePath": "teaching_images/ice_1.png"}
    record = lesson(
        instructionalDiagrams={"DD_1": teaching | {"processedText": None}},
        diagramAnnotations={"ice_1.png": labels},
        diagram_questions={"D1": question(imagePath="abc_question_images/ice_10001.png")},
    )
    (read,) = read_val(tmp_path, record).lessons
    (diagram,) = read.diagrams
    boxless = tuple(map(TextBox, ("short", "endless", "bare")))
    assert diagram.labels == (TextBox("flipped", (10, 5, 30, 20)), *boxless)
    assert (diagram.description, diagram.image) == ("", ImageFile(image))
    lettered = read.questions[-1].diagram
    assert (lettered.name, lettered.labels, lettered.image) == ("ice_10001.png", (), None)


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (b'[\n{"topics": }]', "line 2, column 12"),
        (b"", "line 1, column 1"),
        (b'["caf\xe9"]', "byte 5 is not UTF-8"),
        (b"[" * 100_000, "not usable JSON"),
        ({"globalID": "L_1"}, "the lessons: expected a list, found an object"),
        ([lesson(), 7], "lesson 2: expected an object, found 7"),
        ([{"globalID": "L_9", "questions": {}}], "lesson 1 (L_9): has no 'topics'"),
        ([lesson(topics={"T_4": ["a"]})], "lesson 1 (L_0001), topics.T_4.content.text: expected"),
        ([lesson(topics={"T_4": "a" * 100_001})], "the limit is 100,000"),
        ([lesson() | {"questions": {"Q1": question()}}], "found 'Q1'"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_named_with_the_place(tmp_path, content, place):
    with pytest.raises(InputError, match=r"val/tqa_v1_val\.json: ") as error:
        read_corpus(write_tqa(tmp_path, val=content))
    assert place in str(error.value)


def test_pieces_of_the_official_files(real_data, tmp_path):
    (record,) = json.loads((real_data / "tqa-format/lesson.json").read_bytes())
    fields = json.loads((real_data / "tqa-format/diagram-fields.json").read_bytes())
    split = read_val(tmp_path, record | fields)
    (read,) = split.lessons
    assert not split.skipped
    assert len(read.paragraphs) == len(record["topics"])
    assert len(read.questions) == len(record["questions"]["nonDiagramQuestions"])
    assert max(len(q.choices) for q in read.questions) == 7
    boxes = [label.box for label in read.diagrams[0].labels]
    assert boxes and all(left <= right and top <= bottom for left, top, right, bottom in boxes)
