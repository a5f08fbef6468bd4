import subprocess
import sys

import pytest

from tqa_lib.identity.cached import cached
from tqa_lib.identity.normalise import essence
from tqa_lib.identity.sources import Origin, origin, source_files

SCRIPT = '''
"""A study."""
import random
from tqa_lib import Model, Row, Study, main

SCALE = 2
TABLE = {}
TABLE["offset"] = 1
SIZES = [1, 2]
random.seed(3)

def helper(x):
    return SCALE * x + TABLE["offset"]

def train(config, trial):
    rows = helper(config.size)  # a local name that the declarations use too
    return rows

rows = [Row(f"size{size}", changes={"size": size}) for size in SIZES]
rows.append(Row("extra"))
study = Study("s", Model("m", None, train), rows, seeds=3)

if __name__ == "__main__":
    main(study)
'''


def changes_identity(old, new, needed="train"):
    assert old in SCRIPT
    before, after = (
        essence(text.encode(), frozenset([needed])) for text in (SCRIPT, SCRIPT.replace(old, new))
    )
    return before != after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2", "SCALE = 3"),
        ('"offset"] = 1', '"offset"] = 5'),
        ("seed(3)", "seed(4)"),
        ("SCALE * x", "SCALE + x"),
        ("config.size", "config.other"),
        ("    main(study)", "    SCALE = 9\n    main(study)"),
        ("    main(study)", "    TABLE.clear()\n    main(study)"),
    ],
)
def test_whatever_can_reach_training_counts(old, new):
    assert changes_identity(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A study.", "Another."),
        ("# a local name", "# a name"),
        ("\n", "\r\n"),
        ("[1, 2]", "[1, 2, 3]"),
        ('Row("extra")', 'Row("more", "A label")'),
        ("seeds=3", "seeds=5"),
        ("Study, main", "Study, grid, main"),
    ],
)
def test_comments_and_row_declarations_do_not(old, new):
    assert not changes_identity(old, new)


def test_for_a_closure_everything_counts():
    assert changes_identity("seeds=3", "seeds=5", needed="make.<locals>.train")


def test_a_scripts_local_imports_count_wherever_the_project_lies(tmp_path):
    def digest(folder, constant):
        (folder / "nets").mkdir(parents=True)
        (folder / "nets" / "deep.py").write_text(f"WIDTH = {constant}")
        (folder / "nets" / "top.py").write_text("from .deep import WIDTH")
        (folder / "unused.py").write_text(f"NAME = {folder.name!r}")
        (folder / "run.py").write_text(
            "from tqa_lib.identity.sources import code_digest\n"
            "def train():\n    import nets.top\n"
            "print(code_digest(train))"
        )
        return subprocess.check_output([sys.executable, folder / "run.py"])

    assert digest(tmp_path / "a", 1) == digest(tmp_path / "b", 1) != digest(tmp_path / "c", 2)


def test_a_models_code_is_its_package_and_the_loop_but_not_the_engine():
    from tqa_lib.fgcn import FGCN

    packages = {name.split("/")[1] for name in source_files((origin(FGCN.train),))}
    assert {"fgcn", "training"} <= packages
    assert packages.isdisjoint({"engine", "report", "cli", "gennet"})


def test_a_cache_is_built_once_and_again_when_cut_short():
    built = []

    def build(folder):
        built.append(folder)
        (folder / "data").write_text("whole")

    folder = cached("test", ["key"], build)
    assert cached("test", ["key"], build) == folder
    assert len(built) == 1
    (folder / "data").write_text("wh")
    assert (cached("test", ["key"], build) / "data").read_text() == "whole"
    assert cached("test", ["other"], build) != folder


@pytest.mark.parametrize("line", ["import tqa_lib; tqa_lib.fit", "import tqa_lib as tl; tl.fit"])
def test_the_loop_counts_however_it_is_imported(tmp_path, line):
    (tmp_path / "run.py").write_text(line)
    assert "tqa_lib/training/loop.py" in source_files((Origin(str(tmp_path), "run.py", "train"),))


def test_values_that_a_script_binds_to_another_modules_function_count(tmp_path):
    (tmp_path / "nets.py").write_text(
        "def train(depth=1): return depth\n"
        "def make(depth): return lambda: depth\n"
        "class Net:\n"
        "    def __init__(self, depth): self.depth = depth\n"
        "    def train(self): return self.depth\n"
    )

    def digests(depth):
        (tmp_path / "run.py").write_text(
            "from functools import partial\n"
            "from nets import Net, make, train\n"
            "from tqa_lib.identity.sources import origins_digest, origins_of\n"
            f"for code in train, partial(train, {depth}), make({depth}), Net({depth}).train:\n"
            "    print(origins_digest(origins_of(code)))"
        )
        return subprocess.check_output([sys.executable, tmp_path / "run.py"]).split()

    same = [a == b for a, b in zip(digests(3), digests(4), strict=True)]
    assert same == [True, False, False, False]
