"""`tqa gc`."""

import shutil

import pytest

from tests.commands import Tqa, snapshot
from tests.engine.upkeep.studies import holding, jobs, write_study
from tests.lab import means
from tqa_lib import InputError, Model
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.stored_runs import find_run
from tqa_lib.engine.tracking.mirror import mirror_all


def weights_on_disk(folder):
    return len({path.stat().st_ino for path in folder.rglob("weights")})


def superseded(project):
    """One trial and its stage at each of two levels. The table has the second."""
    write_study(project, rows='[Row("a")]', seeds=1).run()
    project.write("level.txt", "200")
    project.run()
    return Tqa(project.folder)


def test_unused_weights_are_listed_then_freed_and_their_scores_stay(project, empty_database):
    tqa = superseded(project)
    for _ in range(2):  # the runs of the first database are left without one
        shutil.copy(empty_database, project.folder)
        mirror_all(Workspace(project.folder))
    assert len(list(project.folder.rglob("weights"))) == 6
    before = snapshot(project.folder)
    assert "5.0 kB could be freed" in tqa("gc")
    assert snapshot(project.folder) == before

    assert "Freed 5.0 kB" in tqa("gc", "--yes")
    assert weights_on_disk(project.folder) == 1
    assert [folder.is_whole() for folder in jobs(project)] == [False, True]
    assert [folder.is_whole() for folder in jobs(project, "warmup")] == [False, True]
    assert "nothing to free" in tqa("gc")
    assert means(tqa.json("table", "s")) == {"a": 210}

    project.write("level.txt", "100")
    table = project.run()
    assert (means(table), table["trials"]["run"]) == ({"a": 110}, 0)
    with pytest.raises(InputError, match="freed by `tqa gc`"):
        find_run("a", project.folder, {"m": Model("m", {"x": 1}, print)})
    assert project.scores("--seeds", "2", "--set", "x=30") == {"a": 130.5}, "with a new stage"


def test_in_a_copied_workspace_weights_are_stored_once_again(project, tmp_path, empty_database):
    superseded(project)
    shutil.copy(empty_database, project.folder)
    mirror_all(Workspace(project.folder))
    copy = shutil.copytree(project.folder, tmp_path / "copy")
    assert weights_on_disk(copy) == 4
    before = snapshot(project.folder)
    assert "Freed 15.0 kB" in Tqa(copy)("gc", "--yes")
    assert (weights_on_disk(copy), len(list(copy.rglob("weights")))) == (1, 2)
    assert snapshot(project.folder) == before


def test_every_stored_table_keeps_its_weights(project):
    write_study(project, seeds=1).run()
    project.run("--set", "x=30")
    project.run("--rows", "a")
    assert "nothing to free" in Tqa(project.folder)("gc", "--yes")
    assert weights_on_disk(project.folder) == 3


def test_a_running_trial_and_its_checkpoint_are_spared_until_no_study_waits_for_it(project):
    rows = '[Row("bad", changes={"x": -1}), Row("slow", changes={"x": 50})]'
    tqa = Tqa(write_study(project, rows=rows, seeds=1).folder)
    with holding(project):
        bad, slow = jobs(project)
        assert list(bad.path.glob("checkpoint*"))
        before = snapshot(slow.path)
        assert "A sweep is running" in tqa("gc", "--yes")
        assert snapshot(slow.path) == before
        assert not list(bad.path.glob("checkpoint*"))
    assert "would resume 1 interrupted job" in tqa("gc", "--yes")
    assert list(slow.path.glob("checkpoint*/**/state"))
    assert jobs(project, "warmup")[0].is_whole()
    assert "x is 50.0" in tqa("logs", "slow")

    project.edit("50})", "40})")
    project.run("--rows", "slow")
    tqa("gc", "--yes")
    assert not list(slow.path.glob("checkpoint*"))


def test_a_link_among_the_weights_is_not_followed(project):
    tqa = superseded(project)
    precious = project.write("data/precious.txt", "kept")
    (jobs(project)[0].output / "data").symlink_to(precious.parent)
    tqa("gc", "--yes")
    assert not jobs(project)[0].output.exists()
    assert precious.read_text() == "kept"


def test_nothing_is_freed_while_a_table_cannot_be_read(project):
    tqa = superseded(project)
    next(project.folder.rglob("study.json")).write_text('{"form')
    assert "is damaged" in tqa.refusal("gc", "--yes")
    assert weights_on_disk(project.folder) == 2
