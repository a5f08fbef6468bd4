import shutil
import sys

import huggingface_hub.constants
import pytest

from tests.reader.small import FLAN, MINILM, config
from tqa_lib import InputError
from tqa_lib.engine.plan.settings.configs import Typed
from tqa_lib.reader import READER
from tqa_lib.reader.pretrained import fetch, pinned


def test_a_missing_extra_is_named_before_any_trial(monkeypatch, textbook):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"tqa-lib\[transformers\]"):
        READER.prepare(READER.config, textbook)


@pytest.mark.parametrize("name", ["./no/such/folder", "nobody/nothing", f"{FLAN}@no-such-branch"])
def test_a_model_that_is_nowhere_is_named(monkeypatch, textbook, name):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"{name} is not a folder, and could not be fetched"):
        READER.prepare(config(name), textbook)


def test_a_pinned_name_stands_for_the_same_files():
    assert pinned(FLAN) == pinned(pinned(FLAN)) != FLAN
    assert fetch(pinned(FLAN)) == fetch(FLAN)


def test_an_encoder_cannot_be_the_reader(textbook):
    with pytest.raises(
        InputError, match="is a bert model, and the reader needs an encoder-decoder"
    ):
        READER.prepare(config(MINILM), textbook)


@pytest.mark.parametrize(
    ("lost", "reason"),
    [
        ("config.json", "cannot load the model"),
        ("*.safetensors", "has no weights"),
        ("tokenizer*", "has no tokenizer"),
    ],
)
def test_an_incomplete_folder_is_refused_before_any_trial(tiny, textbook, tmp_path, lost, reason):
    folder = shutil.copytree(tiny, tmp_path / "model", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(InputError, match=reason):
        READER.prepare(config(folder), textbook)


def test_a_folder_is_a_path_so_that_its_content_counts(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny, "copy")
    assert config(Typed(" copy ")).model == tmp_path / "copy"


@pytest.mark.parametrize("changes", [{"model": Typed(" ")}, {"train.patience": 2}])
def test_settings_that_cannot_work_are_refused(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        config(FLAN, changes)
