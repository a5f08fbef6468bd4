import pytest

from tqa_lib.qa.datasets.lessons import TextBox
from tqa_lib.qa.diagrams.labels import merge_lines

ABOVE = (100, 0, 200, 20)


@pytest.mark.parametrize(
    ("first", "second", "below", "labels"),
    [
        ("small", "intestine", (100, 24, 260, 44), ["small intestine"]),
        ("SMALL", "INTESTINE", (70, 24, 230, 44), ["SMALL INTESTINE"]),
        ("Small", "Intestine", (40, 19, 200, 39), ["Small Intestine"]),
        ("photo-", "synthesis", (100, 22, 230, 42), ["photosynthesis"]),
        ("Cornea", "Iris", (100, 25, 150, 45), ["Cornea", "Iris"]),
        ("far", "apart", (100, 40, 200, 60), ["far", "apart"]),
        ("not", "aligned", (160, 22, 300, 42), ["not", "aligned"]),
        ("small", "large", (100, 22, 200, 62), ["small", "large"]),
        ("A", "B", (100, 20, 200, 40), ["A", "B"]),
    ],
)
def test_which_lines_make_one_label(first, second, below, labels):
    merged = merge_lines([TextBox(second, below), TextBox(first, ABOVE)])
    assert [label.text for label in merged] == labels


def test_labels_side_by_side_keep_their_own_lines_and_a_box_around_them():
    lines = [
        TextBox("outer", (0, 0, 50, 20)),
        TextBox("inner", (200, 0, 250, 20)),
        TextBox("core", (0, 20, 40, 40)),
        TextBox("planets", (200, 20, 270, 40)),
    ]
    assert merge_lines(lines) == [
        TextBox("outer core", (0, 0, 50, 40)),
        TextBox("inner planets", (200, 0, 270, 40)),
    ]
