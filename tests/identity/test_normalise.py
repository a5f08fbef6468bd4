import pytest

from tqa_lib.identity.normalise import normalise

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
        normalise(text.encode(), frozenset([needed]), script=True).text
        for text in (SCRIPT, SCRIPT.replace(old, new))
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
        ("    main(study)", "    main(study)\n    random.seed(9)"),
        ("Study, main", "Study, grid, main"),
    ],
)
def test_comments_and_row_declarations_do_not(old, new):
    assert not changes_identity(old, new)


def test_the_wording_of_an_error_does_not_count_but_its_kind_does():
    def text(error):
        return normalise(f"def fetch(name): raise {error}".encode()).text

    assert text("OSError(f'no {name}')") == text("OSError('not there')") != text("KeyError('no')")
