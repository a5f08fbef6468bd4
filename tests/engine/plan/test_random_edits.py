"""After any edits, a sweep gives what a fresh one would, and declarations alone train nothing."""

import random

import pytest

from tests.lab import means

FILES = {
    "study.py": """
        import importlib, json, os
        from functools import partial
        from pathlib import Path
        from tqa_lib import Metric, Model, Outcomes, Row, Stage, Study, main
        import helper{extra_import}

        helper.OPTIONS["gain"] = {set_by_script}
        TABLE = json.loads(Path("table.json").read_text())

        def warm(config, trial):
            (trial.output / "n").write_text(str(config["boost"] * int(open("stage.txt").read())))

        def train(bound, config, trial):  # {comment}
            parts = [bound, config["depth"], trial.seed, {literal}, TABLE[0], helper.value()]
            parts += [(trial.stages["warm"] / "n").read_text(), (trial.data / "x").read_text()]
            if config["depth"] > 1:
                parts += [importlib.import_module("lazy").VALUE, os.environ["SCALE"]]
            else:
                parts += [open("settings.txt").read()]
            helper.OPTIONS["gain"] += 1
            return Outcomes([sum(int(part) * 3**place for place, part in enumerate(parts))])

        model = Model(
            "m", {{"depth": 1, "boost": {default}}}, partial(train, {bound}),
            metric=Metric("score"),
            stages=lambda config: [Stage("warm", {{"boost": config["boost"]}}, warm)],
        )
        rows = [Row("a", "Label {label}"), Row("b", changes={{"depth": 1 + {change}}}, parent="a")]
        rows += [Row(f"same{{n}}", parent="b") for n in {row_numbers}]
        if __name__ == "__main__":
            main(Study("s", model, rows, seeds=2, title="Title {title}"))
    """,
    "helper.py": """
        OPTIONS, WIDTH = {{"gain": 0}}, {constant}
        def value():  # {helper_comment}
            return OPTIONS["gain"] * 2 + WIDTH + {body}
    """,
    "lazy.py": "VALUE = {lazy}",
    "table.json": "[{loaded}]",
    "settings.txt": "{setting}",
    "stage.txt": "{stage}",
    "data/x": "{data}",
}
DECIDING = (
    "set_by_script literal default bound change constant body lazy loaded setting stage data scale"
)
DECLARING = "comment helper_comment label title rows"


@pytest.mark.parametrize("seed", range(3))
def test_random_edits(project, seed):
    draw = random.Random(seed)
    state = dict.fromkeys(f"{DECIDING} {DECLARING}".split(), 1)

    def sweep(workspace):
        many = state["rows"] > 1
        derived = {
            "extra_import": ", itertools" * many,
            "row_numbers": f"itertools.islice(range(9), {state['rows']})" if many else "[0]",
        }
        for name, text in FILES.items():
            project.write(name, text.format(**state, **derived))
        return project.run("--data", "data", "--workspace", workspace, SCALE=str(state["scale"]))

    seen = set()
    for step in range(12):
        table = sweep("kept")
        deciding = tuple(state[name] for name in DECIDING.split())
        assert means(table) == means(sweep(f"../fresh{step}"))
        assert deciding not in seen or table["trials"]["run"] == 0
        seen.add(deciding)
        names = draw.choice([DECIDING, DECIDING, DECLARING]).split()
        for name in draw.sample(names, draw.choice([1, 1, 2])):
            state[name] = draw.choice([value for value in (1, 2, 3) if value != state[name]])
