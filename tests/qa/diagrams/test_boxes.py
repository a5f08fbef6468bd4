import math

import pytest

from tests.qa.diagrams.drawn import joined
from tqa_lib import load_task, open_tqa
from tqa_lib.qa.datasets.lessons import TextBox
from tqa_lib.qa.diagrams.boxes import box_graph, titles
from tqa_lib.qa.diagrams.graph import DiagramGraph


def at(text, x, y, size=10):
    half = size * len(text) / 2
    return TextBox(text, (x - half, y - size, x + half, y + size))


def ring(names):
    angles = [2 * math.pi * i / len(names) for i in range(len(names))]
    return [at(n, 200 * math.cos(a), 200 * math.sin(a)) for n, a in zip(names, angles, strict=True)]


def test_a_ring_of_labels_is_a_cycle():
    assert joined(box_graph(ring("abcde"))) == {"a-b", "b-c", "c-d", "d-e", "a-e"}


def test_a_square_has_no_diagonals():
    square = [at("a", 0, 0), at("b", 90, 0), at("c", 90, 90), at("d", 0, 90)]
    assert joined(box_graph(square)) == {"a-b", "b-c", "c-d", "a-d"}


def test_a_column_is_a_chain_however_uneven_its_gaps():
    column = [at("c", 0, 500), at("a", 0, 0), at("d", 0, 530), at("b", 0, 30)]
    assert joined(box_graph(column)) == {"a-b", "b-c", "c-d"}


def test_a_title_is_kept_but_neither_joined_nor_counted():
    graph = box_graph([*ring("abcde"), at("The cycle", 0, 0, size=16)])
    assert joined(graph) == {"a-b", "b-c", "c-d", "d-e", "a-e"}
    assert (len(graph.labels), graph.objects) == (6, 5)


def test_no_label_of_the_samples_diagrams_is_taken_for_a_title():
    task = load_task(open_tqa(None, None))
    lessons = [*task.train, *task.scored]
    diagrams = [diagram for lesson in lessons for diagram in lesson.diagrams]
    diagrams += [q.diagram for lesson in lessons for q in lesson.questions if q.diagram]
    assert "eruption_9030.png" in {diagram.name for diagram in diagrams}
    assert not any(titles(diagram.labels) for diagram in diagrams)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_labels_without_boxes_are_kept_and_counted_but_not_joined(count):
    labels = tuple(TextBox(f"part {i}") for i in range(count))
    assert box_graph(labels) == DiagramGraph(labels, (), count)


def test_edges_number_all_labels_when_only_some_have_boxes():
    assert box_graph([at("a", 0, 0), TextBox("b"), at("c", 50, 0)]).edges == ((0, 2),)


def test_labels_in_one_place_are_joined_and_do_not_block_each_other():
    assert joined(box_graph([at("a", 0, 0), at("b", 0, 0), at("c", 50, 0)])) == {
        "a-b",
        "a-c",
        "b-c",
    }
