import shutil

import pytest

from tests.qa.datasets.builders import lesson, opened, question, write_tqa
from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.benchmarks import RACE, TQA
from tqa_lib.qa.datasets.catalog import open_race, open_tqa


def test_the_default_is_a_sample_that_says_so():
    for data, name, split in ((open_tqa(), "TQA", "val"), (open_race(), "RACE", "test")):
        assert (data.name, data.extent, data.split) == (f"{name} sample", "sample", split)
        assert "demonstration" in data.note and f"--data {name.lower()}" in data.note


def test_a_copy_of_the_sample_is_still_the_sample(tmp_path):
    assert opened(shutil.copytree(TQA.sample, tmp_path / "copy")).extent == "sample"


def test_the_environment_gives_the_default_but_never_turns_race_into_tqa(tmp_path, monkeypatch):
    monkeypatch.setenv("TQA_DATA", str(write_tqa(tmp_path, val=[lesson()])))
    assert open_tqa().path == tmp_path
    assert open_race().name == "RACE sample"
    assert open_race(str(tmp_path)).family == "TQA"
    monkeypatch.setenv("TQA_DATA", str(RACE.sample / "dev"))
    assert open_race().path == RACE.sample / "dev"


def test_only_the_official_counts_earn_the_plain_name(tmp_path):
    def val(count):
        rest = {f"Q{n}": question() for n in range(count - 199)}
        return [lesson(f"L_{n:04}") for n in range(199)] + [lesson("L_0999", rest)]

    whole, part = (opened(write_tqa(tmp_path / str(n), val=val(n))) for n in (5309, 5308))
    assert (whole.name, whole.extent, whole.note) == ("TQA", "official", "")
    assert (part.name, part.extent) == ("TQA subset", "subset")
    assert "5,308 of 5,309" in part.note and "not comparable" in part.note


def test_lessons_of_ones_own_are_not_called_tqa(tmp_path):
    data = opened(write_tqa(tmp_path / "history", val=[lesson("romans")]))
    assert (data.name, data.extent) == ("history (TQA format)", "custom")


def test_splits_as_people_type_them():
    assert open_tqa(None, " Dev ").split == "val"
    assert open_race(None, "val").split == "dev"
    assert opened(TQA.sample / "test").split == "test"
    with pytest.raises(InputError, match="Did you mean 'test'"):
        open_tqa(None, "tset")
