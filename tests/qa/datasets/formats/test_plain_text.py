import pytest

from tests.qa.datasets.builders import write
from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.formats.plain_text import read_lesson
from tqa_lib.qa.datasets.lessons import ImageFile


@pytest.mark.parametrize(
    "content",
    [
        b"Ice is\ncold.\n\nFire is hot.",
        b"\xef\xbb\xbf\r\nIce is \r\n cold.\r\n \t\r\n\r\nFire is hot.\r\n\r\n",
        b"Ice is\rcold.\r\rFire is hot.\r",
    ],
)
def test_blank_lines_separate_paragraphs_however_the_file_was_saved(tmp_path, content):
    lesson = read_lesson(write(tmp_path / "a.txt", content), " Ice is ", ["hot ", "", "cold"])
    assert lesson.paragraphs == ("Ice is cold.", "Fire is hot.")
    assert [(q.text, q.choices) for q in lesson.questions] == [("Ice is", ("hot", "cold"))]


@pytest.mark.parametrize("choices", [[], ["False", "TRUE"]])
def test_true_or_false_is_asked_as_in_training(tmp_path, choices):
    (asked,) = read_lesson(write(tmp_path / "a.txt", b"Ice."), "Ice is hot.", choices).questions
    assert (asked.choices, asked.kind) == (("true", "false"), "text_tf")


def test_an_image_makes_a_diagram_question(tmp_path):
    image = write(tmp_path / "ice.png", b"pixels")
    (asked,) = read_lesson(write(tmp_path / "a.txt", b"Ice."), "?", "xy", image).questions
    assert (asked.kind, asked.diagram.image) == ("diagram", ImageFile(image))


@pytest.mark.parametrize(
    ("content", "question", "choices", "cause"),
    [
        (b" \n", "?", "xy", "has no text"),
        (b"caf\xe9", "?", "xy", "byte 3 is not UTF-8"),
        ("Ice".encode("utf-16-le"), "?", "xy", "not plain text"),
        (b"Ice", " ", "xy", "question is empty"),
        (b"Ice", "?", "x", "2 to 7 choices, not 1"),
        (b"Ice", "?", "stuvwxyz", "2 to 7 choices, not 8"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, content, question, choices, cause):
    with pytest.raises(InputError, match=cause):
        read_lesson(write(tmp_path / "a.txt", content), question, choices)
