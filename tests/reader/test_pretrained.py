import shutil
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub.constants
import pytest

from tests.hub_models import FLAN, MINILM
from tests.reader.small import config
from tqa_lib import InputError
from tqa_lib.engine.plan.settings.configs import Typed
from tqa_lib.reader import READER
from tqa_lib.reader.pretrained import fetch, pinned


def test_a_missing_extra_is_named_before_any_trial(monkeypatch, textbook):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"tqa-lib\[transformers\]"):
        READER.prepare(READER.config, textbook)


@pytest.mark.parametrize("name", ["./no/such/folder", "nobody/nothing", f"{MINILM}@no-such-branch"])
def test_a_model_that_is_nowhere_is_named(monkeypatch, textbook, name):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"{name} is not a folder, and could not be fetched"):
        READER.prepare(config(name), textbook)


@pytest.mark.parametrize(("lost", "is_asked"), [("*.safetensors", True), ("nothing", False)])
def test_the_hub_is_asked_for_a_model_that_is_only_partly_cached(
    tiny, tmp_path, monkeypatch, lost, is_asked
):
    asked, commit = [], "0" * 40

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    cached = tmp_path / "models--lab--tiny"
    shutil.copytree(tiny, cached / "snapshots" / commit, ignore=shutil.ignore_patterns(lost))
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        constants = huggingface_hub.constants
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        with suppress(InputError):
            fetch(f"lab/tiny@{commit}")
        hub.shutdown()
    assert any("lab/tiny" in path for path in asked) == is_asked


def test_a_pinned_name_stands_for_the_same_files():
    assert pinned(MINILM) == pinned(pinned(MINILM)) != MINILM
    assert fetch(pinned(MINILM)) == fetch(MINILM)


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
