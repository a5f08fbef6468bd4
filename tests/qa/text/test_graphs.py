from tqa_lib.qa.text.graphs import Parse, WordGraph, context_graph, label_graph

#          carves                  falls
#         /      \                   |
#     water      canyons           rain
#       |        /     \
#    running   deep     in
#                        |
#                      rock
#                        |
#                      soft
PARSE = Parse(
    ["running", "water", "carves", "deep", "canyons", "in", "soft", "rock", "rain", "falls"],
    [1, 2, 2, 4, 2, 4, 7, 5, 9, 9],
    ["amod", "nsubj", "ROOT", "amod", "dobj", "prep", "amod", "pobj", "nsubj", "ROOT"],
)


def graph(*anchors, depth=2, cap=75, **settings):
    return context_graph(PARSE, set(anchors), depth=depth, cap=cap, **settings)


def named(result):
    return {f"{result.words[a]}-{result.words[b]}" for a, b in result.edges}


def test_process_1_keeps_what_is_two_steps_from_an_anchor():
    assert graph("water").words == ("running", "water", "carves", "canyons")
    assert named(graph("water")) == {"running-water", "water-carves", "canyons-carves"}


def test_depth():
    assert graph("water", depth=1).words == ("running", "water", "carves")
    assert set(graph("water", depth=3).words) - set(graph("water").words) == {"deep", "in"}


def test_an_edge_between_two_outermost_nodes_is_not_taken():
    result = graph("water", "soft")
    assert {"canyons", "in"} <= set(result.words)
    assert named(result) == named(graph("water")) | {"soft-rock", "rock-in"}


def test_each_sentence_is_its_own_tree():
    assert graph("rain") == WordGraph(("rain", "falls"), ((0, 1),))


def test_without_an_anchor_the_graph_is_empty():
    assert graph("lava") == WordGraph()


def test_over_the_cap_the_nodes_nearest_an_anchor_stay():
    assert graph("rock", cap=3) == WordGraph(("in", "soft", "rock"), ((1, 2), (2, 0)))


def test_relations_can_be_nodes():
    result = graph("rain", relation_nodes=True)
    assert result == WordGraph(("rain", "<nsubj>", "falls"), ((0, 1), (1, 2)))


LABELS = [["cell", "wall"], [], ["nucleus"], ["golgi", "body"]]


def test_labels_are_chains_of_words_that_join_at_their_last():
    result = label_graph(LABELS, [(0, 1), (0, 3)], set(), cap=35)
    assert result.words == ("cell", "wall", "nucleus", "golgi", "body")
    assert named(result) == {"cell-wall", "golgi-body", "wall-body"}


def test_a_capped_diagram_keeps_its_sentence_and_what_is_near_an_anchor():
    result = label_graph(LABELS, [(0, 3)], {"golgi"}, cap=5, sentence=["3", "objects"])
    assert result.words == ("3", "objects", "wall", "golgi", "body")
    assert named(result) == {"3-objects", "golgi-body", "wall-body"}
