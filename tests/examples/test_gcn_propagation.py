import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex

from examples.gcn_propagation import RULES, Config, SparseProduct, propagation, study, train
from tqa_lib import InputError, Trial

# A triangle with a tail, a separate pair, and a node without neighbours.
PAIRS = torch.tensor([(2, 3), (0, 1), (1, 2), (0, 2), (4, 5)]).T
EDGES, NODES = torch.cat([PAIRS, PAIRS.flip(0)], dim=1), 7


def normalised(adjacency):
    scale = np.diag([degree**-0.5 if degree else 0 for degree in adjacency.sum(axis=1)])
    return scale @ adjacency @ scale


def dense_filters(rule):
    eye, adjacency = np.eye(NODES), np.zeros((NODES, NODES))
    adjacency[tuple(EDGES.numpy())] = 1
    a = normalised(adjacency)
    values, vectors = np.linalg.eigh(eye - a)
    angles = np.arccos(np.clip(2 * values / values.max() - 1, -1, 1))
    chebyshev = [vectors @ np.diag(np.cos(k * angles)) @ vectors.T for k in range(4)]
    return {
        "cheb3": chebyshev,
        "cheb2": chebyshev[:3],
        "first_order": [eye, a],
        "single": [eye + a],
        "renormalised": [normalised(adjacency + eye)],
        "neighbours": [a],
        "mlp": [eye],
    }[rule]


def assert_alike(result, expected, dense):
    torch.testing.assert_close(result, expected)
    direction = torch.rand_like(expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, dense, direction) for each in (result, expected))
    )


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_and_its_gradient_are_those_of_its_dense_formula(rule):
    torch.manual_seed(0)
    filters = torch.tensor(np.array(dense_filters(rule)), dtype=torch.float32)
    h = torch.randn(NODES, 3 * len(filters), requires_grad=True)
    expected = sum(matrix @ h[:, 3 * k : 3 * k + 3] for k, matrix in enumerate(filters))
    assert_alike(propagation(rule, EDGES, NODES)(h), expected, h)


def test_the_sparse_product_of_a_matrix_with_an_empty_row_and_column():
    matrix = torch.tensor([[0.0, 2, 3, 0], [0, 0, 0, 0], [5, 7, 0, 0]])
    sparse, dense = matrix.to_sparse(), torch.arange(8.0).view(4, 2).requires_grad_()
    index = EdgeIndex(sparse.indices(), sparse_size=(3, 4), sort_order="row")
    assert_alike(SparseProduct.apply(index, sparse.values(), dense), matrix @ dense, dense)


@pytest.mark.parametrize(
    ("split", "expected"),
    [("held-out", {"cora/1": 1, "cora/5": 1}), ("test", {"cora/2": 1, "cora/3": 0})],
)
def test_a_search_is_scored_on_the_validation_nodes(tmp_path, split, expected):
    """Features give away the part of the graph, and node 3's label is not that of its part."""
    parts = {"train_mask": [0, 4], "val_mask": [1, 5], "test_mask": [2, 3]}
    graph = {name: torch.isin(torch.arange(NODES), torch.tensor(it)) for name, it in parts.items()}
    graph["x"] = torch.eye(2)[[0, 0, 0, 0, 1, 1, 1]].to_sparse()
    graph |= {"y": torch.tensor([0, 0, 0, 1, 1, 1, 1]), "edge_index": EDGES}
    torch.save(graph, tmp_path / "graph.pt")
    outcomes = train(Config(epochs=40), Trial(0, tmp_path, tmp_path, split))
    assert dict(zip(outcomes.ids, outcomes.scores, strict=True)) == expected


def test_a_folder_without_the_data_is_named(tmp_path):
    with pytest.raises(InputError, match="CiteSeer/raw"):
        study.data(str(tmp_path), None)
