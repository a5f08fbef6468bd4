from tqa_lib import cached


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


def test_whoever_is_handed_a_cache_depends_on_what_built_it(project):
    project.write("raw.yaml", "1")
    project.study(
        """
        from tqa_lib import cached
        def build(folder): (folder / "n").write_text((HERE / "raw.yaml").read_text())
        def train(config, trial):
            return Outcomes([int((cached("n", str(HERE), build) / "n").read_text())])
        """,
        seeds=2,
    )
    assert project.scores() == {"a": 1}
    project.write("raw.yaml", "2")
    assert project.scores() == {"a": 2}
