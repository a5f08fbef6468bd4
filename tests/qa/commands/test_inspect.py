import json

import pytest

from tests.qa.datasets.builders import lesson, question, write_tqa
from tqa_lib.app import main
from tqa_lib.qa.datasets.baselines import LONGEST_OPTION
from tqa_lib.qa.datasets.catalog import open_race


def inspect(capsys, *args, status=0):
    with pytest.raises(SystemExit) as stop:
        main(["inspect", *map(str, args)])
    printed = capsys.readouterr()
    assert stop.value.code == status, printed.err
    return printed.err if status else printed.out


def counts(capsys, path):
    splits = json.loads(inspect(capsys, path, "--format", "json"))["splits"]
    return {name: (s["lessons"], s["questions"], s["skipped"]) for name, s in splits.items()}


def test_skipped_questions_are_counted_and_explained(tmp_path, capsys):
    val = {"Q1": question(), "Q2": question(answer="z"), "Q3": question(answer=None)}
    test = {"Q4": question(answer=None)}
    write_tqa(tmp_path, val=[lesson(questions=val)], test=[lesson(questions=test)])
    assert counts(capsys, tmp_path) == {"val": (1, 1, 2), "test": (1, 1, 0)}
    text = inspect(capsys, tmp_path)
    assert "val: 1 skipped, the answer is not among the choices: Q2" in text
    assert "val: 1 skipped, the question has no answer: Q3" in text
    assert "test has no answer key" in text


def test_a_broken_file_is_one_line_and_status_2(tmp_path, capsys):
    (message,) = inspect(capsys, write_tqa(tmp_path, val=b"[{"), status=2).splitlines()
    assert "tqa_v1_val.json: line 1, column 3" in message


def test_the_subset_and_squad(real_data, capsys):
    subset = counts(capsys, real_data / "tqa-subset")
    assert subset == {"train": (558, 3692, 0), "val": (169, 1796, 0)}
    assert counts(capsys, real_data / "squad/dev-v1.1.json") == {"dev": (2067, 10570, 0)}


def test_all_of_race(real_data, capsys):
    assert counts(capsys, real_data / "RACE.tar.gz") == {
        "train": (25137, 87866, 0),
        "dev": (1389, 4887, 0),
        "test": (1407, 4934, 0),
    }
    data = open_race(str(real_data / "RACE.tar.gz"))
    assert (data.name, data.extent) == ("RACE", "official")
    assert LONGEST_OPTION.score(data).mean() == pytest.approx(0.306, abs=5e-4)
