"""Finding and exporting what a workspace holds. Its one trial is stored without Ray."""

import json
import sys
from dataclasses import dataclass, replace
from types import ModuleType

import pytest

from tqa_lib import Data, InputError, Outcomes, Row, Study, load_search
from tqa_lib.base import files
from tqa_lib.cli.main import main
from tqa_lib.engine.plan.schedule import Schedule
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.store.queries import find_run
from tqa_lib.engine.store.records import Result, StoredOutcomes
from tqa_lib.engine.store.workspace import Workspace, save
from tqa_lib.engine.sweep import plan
from tqa_lib.identity import sources
from tqa_lib.qa.commands.trained import open_run

SCRIPT = """
from dataclasses import dataclass
from tqa_lib import Model

@dataclass(frozen=True)
class Config:
    depth: int = 1

def train(config, trial):
    return "first"

model = Model("mine", Config(), train, predict=print)
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    script = ModuleType("mine")
    script.__file__ = str(tmp_path / "mine.py")
    monkeypatch.setitem(sys.modules, "mine", script)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "mine.py").write_text(SCRIPT)
    exec(SCRIPT, vars(script))
    study, data = Study("s", script.model, [Row("full")]), Data("d", "f", "val")
    planned = plan(study, lambda: data, Overrides(), rows=None, seeds=[0], precision="float32")
    workspace = Workspace(tmp_path)
    planned.manifest.save(workspace)
    schedule = Schedule(workspace, "s")
    schedule.add(*planned.jobs())
    job = schedule.take()
    folder = workspace.folder(job.identity).output.parent
    result = Result(ended=0, seconds=1, hardware="", host="", history=[], metrics={})
    save(result, folder / "result.json")
    save(StoredOutcomes.of(Outcomes([1, 0])), folder / "outcomes.json")
    files.seal(folder)
    schedule.end(job, "finished")
    return script.model


def test_using_a_run_of_edited_code_warns(model, tmp_path, capsys):
    open_run("full", tmp_path, tmp_path / "mine.py")
    assert not capsys.readouterr().err

    (tmp_path / "mine.py").write_text(SCRIPT.replace("first", "second"))
    for remembered in sources.read, sources.origins_digest:
        remembered.cache_clear()
    open_run("full", tmp_path, tmp_path / "mine.py")
    assert "The code of mine has changed" in capsys.readouterr().err


def test_a_run_whose_setting_is_gone_says_so(model, tmp_path):
    @dataclass(frozen=True)
    class Renamed:
        layers: int = 1

    with pytest.raises(InputError, match=r"no longer fit mine.*'depth'"):
        find_run("full", tmp_path, {"mine": replace(model, config=Renamed())})


def test_a_search_is_exported_with_its_trials_and_no_local_path(model, tmp_path):
    trials = [{"number": 0}, {"number": 1, "error": "OSError: no '/home/me/data/x.npy'"}]
    summary = json.dumps({"format": 1, "trials": trials})
    files.write_text(tmp_path / "tqa-store/searches/s/key/search.json", summary)
    with pytest.raises(SystemExit, match="0"):
        main(["export", "--workspace", str(tmp_path), "--out", str(tmp_path / "clone/results")])
    exported = load_search("s", tmp_path / "clone")["trials"]
    assert exported == [{"number": 0}, {"number": 1, "error": "OSError: no 'x.npy'"}]
