"""`tqa table` with other seeds, and of an export."""

from tests.commands import Tqa
from tests.engine.upkeep.studies import write_study
from tests.lab import means
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.upkeep.merge import merge, study_runs


def test_fewer_and_more_seeds_of_a_study_and_of_its_export(project):
    write_study(project, seeds=3).run()
    tqa, file = Tqa(project.folder), project.folder / "s.json.gz"
    tqa("export", "--out", project.folder)
    for source in ("s", file):
        assert means(tqa.json("table", source)) == {"a": 111, "b": 121}
        assert means(tqa.json("table", source, "--seeds", "2", "--rows", "b")) == {"b": 120.5}
        assert not tqa.said
        more = tqa.json("table", source, "--seeds", "4")
        assert (means(more), list(more["rows"][0]["missing"])) == ({"a": 111, "b": 121}, ["3"])
        assert "a has 3, b has 3" in tqa.said

    project.run("--seeds", "1")
    assert means(tqa.json("table", "s")) == {"a": 110, "b": 120}
    assert means(tqa.json("table", "s", "--seeds", "3")) == {"a": 111, "b": 121}
    assert "--set cannot choose" in tqa.refusal("table", file, "--set", "x=1")
    assert "cannot read" in tqa.refusal("table", project.folder / "typo.json.gz")
    assert "not written by `tqa export`" in tqa.refusal("table", project.folder / "level.txt")


def test_a_table_across_a_setting_is_merged_exported_and_cut(project, tmp_path):
    write_study(project, rows='[Row("a")]').run("--across", "x=1,2")
    workspace = Workspace(tmp_path / "merged")
    (run,) = study_runs(merge(workspace, Workspace(project.folder)), workspace)
    assert run.name.endswith("(x=1,2)")
    tqa = Tqa(workspace.root)
    tqa("export", "--out", tmp_path)
    for source in ("s", tmp_path / "s.json.gz"):
        (row,) = tqa.json("table", source, "--seeds", "1")["rows"]
        assert [row["columns"][f"{x}/score"]["mean"] for x in (1, 2)] == [101, 102]
        tqa("table", source, "--seeds", "3", "--across", "x=2")
        assert "asked for: 2/a has 2." in tqa.said
