import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tqa_lib import InputError
from tqa_lib.training.arrays import Ragged, load_arrays, roomy, save_arrays


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.lists(st.integers(0, 9), max_size=4), min_size=1, max_size=6), st.data())
def test_taking_rows_is_like_indexing_a_list(rows, data):
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1), max_size=6))
    taken = Ragged.of(rows).take(np.array(chosen, dtype=int))
    assert [taken[i].tolist() for i in range(len(taken))] == [rows[i] for i in chosen]


def test_padding():
    assert Ragged.of([[1, 2], [], [3]]).padded(-1).tolist() == [[1, 2], [-1, -1], [3, -1]]
    assert Ragged.of([[]]).padded().tolist() == [[0]]


def test_roomy_sizes_are_few_and_waste_at_most_an_eighth():
    assert [roomy(n, 4) for n in (0, 1, 4, 5, 129)] == [0, 4, 4, 8, 144]
    assert len({roomy(n, 1) for n in range(513, 1025)}) == 8
    assert all(n <= roomy(n, 1) <= n * 9 / 8 for n in range(2000))


def test_arrays_come_back_mapped_from_their_files_and_not_copied(tmp_path):
    save_arrays(tmp_path, {"x": np.arange(3), "rows": Ragged.of([[1], [2, 3]]), "words": ["é"]})
    loaded = load_arrays(tmp_path)
    assert (loaded["x"].tolist(), loaded["rows"][1].tolist()) == ([0, 1, 2], [2, 3])
    assert loaded["words"] == ["é"]
    assert isinstance(loaded["x"].base, np.memmap)
    assert isinstance(loaded["rows"].values.base, np.memmap)


def test_cut_pickled_or_newer_arrays_are_refused(tmp_path):
    save_arrays(tmp_path, {"x": np.arange(99)})
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:200])
    with pytest.raises(InputError, match="whole"):
        load_arrays(tmp_path)
    np.save(tmp_path / "x.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="whole"):
        load_arrays(tmp_path)
    (tmp_path / "arrays.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="format 99"):
        load_arrays(tmp_path)
