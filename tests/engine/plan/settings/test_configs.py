from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from tests.engine.planning import trial_job
from tqa_lib import Data, InputError, Model, Precision, Row, Stage, Study, grid, setting
from tqa_lib.engine.plan.rows import variants
from tqa_lib.engine.plan.settings.configs import config_digest
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.spec.settings import flatten


@dataclass(frozen=True)
class Train:
    lr: float = setting(1e-3, gt=0)
    epochs: int = setting(10, ge=1)
    clip: float | None = setting(None, gt=0)
    precision: Precision = "auto"


@dataclass(frozen=True)
class Config:
    train: Train = Train()
    splits: Literal["none", "train"] = "train"
    heads: Literal[1, 2] = 1
    flag: bool = True
    name: str = "a"
    widths: tuple[int, ...] = (8,)
    vectors: Path | None = None

    def __post_init__(self):
        if self.heads == 2 and not self.flag:
            raise ValueError("two heads need the flag")


def train(config, trial):
    raise AssertionError("nothing is trained here")


def stages(config):
    return [Stage("first", config.train, train)]


MODEL = Model("m", Config(), train, stages=stages)


def configs(rows, *assignments, file=None):
    found = variants(Study("s", MODEL, rows), Overrides.parse(file, assignments))
    return {key: each.config for key, each in found.items()}


def job(*assignments, seed=0, data="d", split="val", precision="float32"):
    config = configs([Row("a")], *assignments)["a"]
    return trial_job(MODEL, config, seed, Data("", data, split), precision)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("train.lr=3e-4", 0.0003),
        ("train.lr = 1 ", 1.0),
        ("train.clip=None", None),
        ("splits=NONE", "none"),
        ("heads=2", 2),
        ("flag=False", False),
        ("flag=no", False),
        ("name=007", "007"),
        ("name=a=B", "a=B"),
        ("widths=4, 2,", (4, 2)),
        ("widths=[4,2]", (4, 2)),
        ("vectors=none", None),
        ("vectors=~/V.txt", Path.home() / "V.txt"),
    ],
)
def test_a_typed_value_is_read_as_its_field_holds(typed, value):
    found = flatten(configs([Row("a")], typed)["a"])[typed.partition("=")[0].strip()]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["train.epoch=2"], "Did you mean 'train.epochs'"),
        (["train.epochs=0"], "greater than or equal to 1"),
        (["train.epochs=2.5"], "valid integer"),
        (["train.lr=nan"], "finite"),
        (["train.lr="], "valid number"),
        (["splits=trian"], "Did you mean 'train'"),
        (["heads=2", "flag=0"], "two heads need the flag"),
    ],
)
def test_a_bad_value_is_explained(typed, message):
    with pytest.raises(InputError, match=message):
        configs([Row("a")], *typed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_lies_under_the_rows_and_set_over_them(tmp_path, encoding):
    file = tmp_path / "best.json"
    file.write_text('{"settings":\r\n{"train.lr": 0.5, "name": "file", "heads": 2}}', encoding)
    rows = [Row("child", changes={"heads": 1}, parent="a"), Row("a", changes={"name": "row"})]
    child = configs(rows, "train.lr=0.25", file=file)["child"]
    assert (child.train.lr, child.name, child.heads) == (0.25, "row", 1)
    assert configs(rows, file=file)["a"] == Config(Train(lr=0.5), name="row", heads=2)


def test_a_config_file_names_its_model_in_any_case_and_serves_no_other(tmp_path):
    file = tmp_path / "best.json"
    file.write_text('{"model": " M ", "settings": {"heads": 2}}')
    assert configs([Row("a")], file=file)["a"] == Config(heads=2)
    file.write_text('{"model": "n", "settings": {"heads": 2}}')
    with pytest.raises(InputError, match="is for 'n', but this runs m"):
        configs([Row("a")], file=file)


def test_a_grid_has_every_combination():
    found = configs(grid({"heads": [1, 2], "widths": [(1, 2), (3,)]}))
    assert not any("," in key for key in found)
    pairs = [(config.heads, config.widths) for config in found.values()]
    assert pairs == [(1, (1, 2)), (1, (3,)), (2, (1, 2)), (2, (3,))]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([Row("a"), Row("a")], "2 rows have the key"),
        ([Row("a", parent="b"), Row("b", parent="a")], "own ancestor"),
        ([Row("full"), Row("b", parent="ful")], "Did you mean 'full'"),
        ([Row("a", changes={"flags": False})], "row 'a': unknown setting"),
    ],
)
def test_rows_that_make_no_table_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        configs(rows)


def test_identity_follows_what_decides_the_result():
    different = [
        job(),
        job("flag=false"),
        job(seed=1),
        job(data="e"),
        job(split="test"),
        job(precision="bfloat16"),
    ]
    assert len({each.key for each in different}) == len(different)
    assert job("train.lr=0.001", "train.precision=float32").key == job().key


def test_a_stage_depends_only_on_its_own_settings():
    assert job("flag=false").needs[0].key == job().needs[0].key
    assert job("train.lr=1").needs[0].key != job().needs[0].key


def test_a_file_counts_by_its_content_not_its_name(tmp_path):
    for name, text in {"a": "same", "b": "same", "c": "other"}.items():
        (tmp_path / name).write_text(text)
    a, b, c = (job(f"vectors={tmp_path / letter}").key for letter in "abc")
    assert a == b != c
    with pytest.raises(InputError, match="cannot read"):
        job(f"vectors={tmp_path / 'missing'}")


def test_files_in_a_tuple_count_by_content_and_a_set_has_no_order(tmp_path):
    @dataclass(frozen=True)
    class Shards:
        files: tuple[Path, ...] = (tmp_path / "shard",)
        sizes: frozenset[int] = frozenset()

    (tmp_path / "shard").write_text("old")
    before = config_digest(Shards())
    (tmp_path / "shard").write_text("newer")
    assert config_digest(Shards()) != before
    one, other = frozenset([0, 8]), frozenset([8, 0])  # these collide, so their orders differ
    assert list(one) != list(other)
    assert config_digest(Shards(sizes=one)) == config_digest(Shards(sizes=other))


def test_two_models_cannot_share_a_name():
    first, second = Model("m", Config(), train), Model("m", Config(), lambda config, trial: None)
    with pytest.raises(InputError, match="two different models are named 'm'"):
        variants(Study("s", first, [Row("a"), Row("b", model=second)]), Overrides())


def test_two_stages_cannot_share_a_name():
    def job(*rates):
        stages = [Stage("warm", Train(lr=rate), train) for rate in rates]
        model = Model("m", Config(), train, stages=lambda config: stages)
        return trial_job(model, model.config)

    assert len({stage.key for stage in job(0.1, 0.1).upstream()}) == 1
    with pytest.raises(InputError, match="two different stages of m are named 'warm'"):
        job(0.1, 0.2)
