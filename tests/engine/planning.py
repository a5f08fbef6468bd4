"""Jobs that are planned in the test's own process."""

from pathlib import Path

from tqa_lib import Data, Row, Study
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.engine.plan.recipes import Recipe
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.identity.script import Script

DATA = Data("d", "f", "val")


def planner_for(model, folder=Path("/nowhere"), precision="float32"):
    script = Script(folder, [])
    script.modules = {
        model.train.__module__: script.modules[model.train.__module__]
    }  # not all tests
    return Planner(Study("s", model, [Row("a")]), Workspace(folder), script, precision)


def trial_job(model, config, seed=0, data=DATA, precision="float32", planner=None):
    planner = planner or planner_for(model, precision=precision)
    recipe = Recipe(model.name, Overrides(), precision)
    return planner.trial("a", recipe, model, config, data).with_seed(seed)
