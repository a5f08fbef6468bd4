"""The page's commands, run by a real shell in a co-author's clone."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.commands import Tqa
from tests.lab import ROOT
from tests.quick import Project
from tests.quick.outside import Outside
from tests.report.builders import right, row, study
from tqa_lib.report.formats.export import read_export
from tqa_lib.report.page.commands import commands
from tqa_lib.report.stats.summary import summaries

# The shell expands each command, and these note it down for the project to run without Ray.
NOTING = """
note() { "$REAL" -I -c 'import json, os, sys; print(json.dumps([os.getcwd(), dict(os.environ), sys.argv[1:]]))' "$@"; }
python() { note "$@"; }
tqa() { note -c 'from tqa_lib.app import main; main()' "$@"; }
env() { ( while [ "$1" = -u ]; do unset "$2"; shift 2; done; "$@" ); }
"""  # noqa: E501
BODY = """
import argparse
from tqa_lib import Data
parser = argparse.ArgumentParser()
parser.add_argument("--shift", type=float, default=0)
own, sys.argv[1:] = parser.parse_known_args()
def opener(path, split):
    path = Path(path or os.environ.get("QUIZ") or HERE / "sample.txt")
    return Data(path.name, path.read_text(), "val", path)
def train(config, trial):
    size = float(trial.data.read_text()) * float(os.environ.get("SCALE", 1))
    return size * config["x"] + config["y"] + own.shift + trial.seed / 8 + 0
"""
ROWS = '[Row("a"), Row("b", changes={"x": 2}, parent="a")]'


def blocks(tqa, name):
    """The texts under "How to reproduce it", and the diff that the page offers."""
    tqa("report", name, "--out", file := tqa.folder.parent / "report.html")
    page = file.read_text(encoding="utf-8")
    assert str(tqa.folder.parent) not in page
    part = page.partition("How to reproduce it")[2].partition("<h2>")[0]
    diff = re.search(r'base64,([^"]*)">uncommitted.diff', part)
    found = re.findall(r'<pre class="copy"[^>]*>(.*?)</pre>', part, re.DOTALL)
    return list(map(html.unescape, found)), base64.b64decode(diff[1]) if diff else b""


@pytest.fixture
def tqa(project, monkeypatch):

    monkeypatch.chdir(project.folder)
    opened = Tqa(project.folder)
    opened.folder = project.folder
    return opened


def follow(block, project, **environment):
    """Run a block in the project, and return what its last command printed."""
    real = {"REAL": shutil.which("python")}
    done = subprocess.run(
        ["bash", "-ec", NOTING + block],
        cwd=project.folder,
        env=os.environ | real | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    printed = ""
    for folder, variables, words in map(json.loads, done.stdout.splitlines()):
        variables |= {"PYTHONDONTWRITEBYTECODE": "1"}
        status, printed, said = project.server.run(words, folder, variables)
        assert status == 0, said
    return printed


def clone(project, checkout, diff):
    project.git("clone", "--quiet", ".", "../clone")
    other = Project(project.folder.with_name("clone"), project.server)
    (other.folder / "uncommitted.diff").write_bytes(diff)
    follow(checkout, other)
    return other


def scores(project, name, *flags):
    table = json.loads(Outside(project).text("table", name, "--format", "json", *flags))
    project.script = "study.py"
    cells = {each["key"]: (each["seeds"], each["columns"]["all"]["mean"]) for each in table["rows"]}
    return table["data"]["name"], cells


def write_study(project):
    project.write("sample.txt", "1")
    project.study(BODY, ROWS, config='{"x": 1, "y": 0}', study="data=opener")


def test_they_repeat_a_study_of_uncommitted_code_on_data_that_a_variable_named(
    project, tqa, tmp_path
):
    write_study(project)
    project.write("my config.json", '{"settings": {"y": 100}}')
    project.commit()
    project.edit("/ 8 + 0", "/ 8 + 1000")
    (subset := tmp_path / "subset.txt").write_text("10")
    flags = "--shift", "0.5", "--config", project.folder / "my config.json"
    project.run(*flags, "--seeds", "1,3", QUIZ=str(subset), SCALE="2")
    project.run(*flags, "--seeds", "4,", "--rows", "b", QUIZ=str(subset), SCALE="2")
    (checkout, train, _), diff = blocks(tqa, "s")
    project.edit("+ 1000", "+ 5000")
    project.commit()

    other = clone(project, checkout, diff)
    with pytest.raises(AssertionError, match=r"the path of subset\.txt"):
        follow(train, other)
    follow(train, other, QUIZ=subset)
    assert scores(other, "s") == ("subset.txt", {"a": ([1, 3], 1120.75), "b": ([4], 1141.0)})


def test_a_study_of_the_sample_stays_one_and_its_table_outlasts_a_later_one(project, tqa, tmp_path):
    write_study(project)
    (subset := tmp_path / "subset.txt").write_text("10")
    project.run()
    (train, again), _ = blocks(tqa, "s")
    project.run("--data", subset)
    assert "sample.txt" in follow(again.splitlines()[0], project)
    follow(train, project, QUIZ=subset)
    assert scores(project, "s") == ("sample.txt", {"a": ([0], 1.0), "b": ([0], 2.0)})


def test_they_repeat_a_yaml_study_that_was_started_from_another_folder(outside, tqa):
    project = outside.project
    project.write("work/train.sh", 'echo "acc $(( $1 * FACTOR + $2 ))"; : $FACTOR')
    described = "command: sh train.sh {x} {seed}\nmetrics: {acc: 'acc (\\S+)'}\nseeds: 2"
    project.write("work/quiz.yaml", described)
    project.commit()
    outside.text("run", "work/quiz.yaml", "--vary", "x=1,2", "--format", "csv", FACTOR="10")
    (checkout, train, _), diff = blocks(tqa, "quiz")
    assert train == "FACTOR=10 tqa run work/quiz.yaml --vary x=1,2"
    follow(train, other := clone(project, checkout, diff))
    assert scores(other, "quiz")[1] == {"x=1": ([0, 1], 10.5), "x=2": ([0, 1], 20.5)}


def test_they_compare_the_same_commits_after_a_branch_has_moved(outside, tqa):
    project = outside.project
    project.write("train.sh", "echo acc 1")
    project.commit()
    project.git("switch", "--quiet", "--create", "idea")
    project.edit("1", "2", "train.sh")
    project.commit()
    project.git("switch", "--quiet", "main")
    outside.run("--name s --rev main,idea --seeds 1", "sh train.sh")
    (checkout, train, _), _ = blocks(tqa, "s")
    project.edit("1", "3", "train.sh")
    project.commit()
    moved = project.git("rev-parse", "main")

    follow(f"{checkout}\n{train}", project)
    again = Project(project.folder / "again", project.server)
    assert scores(again, "s")[1] == {"rev=main": ([0], 1.0), "rev=idea": ([0], 2.0)}
    assert project.git("rev-parse", "main") == moved


def test_the_page_of_an_export_names_that_file(tqa, project):
    (project.folder / "results").mkdir()
    shutil.copy(ROOT / "results/table2-held-out.json.gz", project.folder / "results")
    for name in "results/table2-held-out.json.gz", "table2-held-out":
        *_, again = blocks(tqa, name)[0]
        assert again.splitlines()[1] == "tqa report results/table2-held-out.json.gz"
    assert "held-out split" in follow(again.splitlines()[0], project)


def test_results_without_a_recorded_command_still_name_their_data_and_rows():
    found = commands(summaries(replace(read_export(ROOT / "results/table3.json.gz"), sweeps=())))
    assert found.run.startswith(
        'python sweeps/ablation_table3.py --data "${DATA:?the path of TQA subset}"'
    )
    trained = row("a", right(9), run={"config": {"lr": 0.5, "width": 3}})
    trained = replace(trained, runs=(replace(trained.runs[0], seed=7),))
    unasked = row("b", missing={0: "not run"})
    results = study(trained, unasked, overrides={"lr": 0.5, "width": 8}, script="my study.py")
    assert commands(summaries(results)).run == (
        """python 'my study.py' --data "${DATA:?the path of Quiz}" --rows a --seeds 7,"""
        " --split val --set lr=0.5"
    )
