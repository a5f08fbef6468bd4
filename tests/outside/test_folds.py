"""`tqa run --folds`."""

import json
import shlex
from pathlib import Path

import pytest

from tests.lab import means

COMMAND = "python train.py {fold} {folds} {seed}"
SCRIPT = """
import sys
fold, folds, seed = map(int, sys.argv[1:])
print("acc", 10 * fold + seed, "folds", folds)
ids = [i for i in range(1, 6) if i % folds == fold]
open("scores.csv", "w").write("id,score\\n" + "".join(f"e{i},{i * i}\\n" for i in ids))
"""


@pytest.fixture(autouse=True)
def script(outside):
    outside.write("train.py", SCRIPT)


def test_a_seeds_score_is_the_mean_of_its_folds_and_is_read_again_without_training(outside):
    table = outside.run("--folds 3 --seeds 2", COMMAND)
    assert (list(means(table).values()), table["trials"]["run"]) == ([10.5], 6)
    assert table["rows"][0]["seeds"] == [0, 1] and table["overrides"] == {}
    again = outside.run(r"--folds 3 --seeds 2 --metric count=folds\s(\d+)", COMMAND)
    assert (list(means(again).values()), again["trials"]["run"]) == ([3], 0)


def test_per_example_scores_cover_each_example_once(outside):
    (row,) = outside.run("--folds 2 --seeds 1 --scores scores.csv", COMMAND)["rows"]
    assert (row["columns"]["all"]["n"], row["columns"]["all"]["mean"]) == (5, 11)


def test_without_the_flag_a_fold_is_a_setting_like_any_other(outside):
    scores = outside.scores("--vary fold=0,1 --set folds=2 --seeds 1", COMMAND)
    assert scores == {"fold=0": 0, "fold=1": 10}
    assert outside.due("--folds 2 --seeds 1", COMMAND) == 0


def test_a_step_that_is_not_told_the_fold_serves_them_all(outside):
    steps = f"{{prepare: python -c pass, train: '{COMMAND}'}}"
    outside.write("s.yaml", f"steps: {steps}\nfolds: 3\nseeds: 1\nmetrics: {{acc: 'acc (\\S+)'}}")
    plan = json.loads(outside.text("run", "s.yaml", "--dry-run", "--format", "json"))
    assert (plan["trials"]["run"], plan["stages"]["run"]) == (3, 1)


@pytest.mark.parametrize(
    ("flags", "command", "cause"),
    [
        ("", "python train.py 0 2 {seed}", "--folds needs {fold}"),
        ("--vary fold=0,1", COMMAND, "nothing else can"),
        ("--set fold=1", COMMAND, "nothing else can"),
        ("--set folds=5", COMMAND, "nothing else can"),
    ],
)
def test_a_command_that_would_not_follow_the_folds_is_refused(outside, flags, command, cause):
    outside.run(f"--folds 2 {flags}", command, status=2)
    assert cause in outside.said


def test_a_folds_best_config_does_not_hold_the_fold(outside):
    flags = r"--metric acc=acc\s(\S+) --metric val=folds\s(\S+) --tune-on val --tune lr=1,2"
    command = "sh -c 'python train.py {fold} {folds} {seed}' {lr}"
    table = outside.run(f"--folds 2 --seeds 1 --repeats 1 {flags}", shlex.split(command))
    files = table["search"]["config_files"].values()
    assert [list(json.loads(Path(each).read_text())["settings"]) for each in files] == [["lr"]] * 2
