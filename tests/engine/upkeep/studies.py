"""A study whose trial scores `x` + the number in `level.txt` + its seed, and keeps 5,000 bytes.

A trial with `x` below 0 fails after an epoch. One with `x` of 50 waits there, for `holding`.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from tests.lab import all_gone, wait_until
from tqa_lib.engine.store.workspace import Workspace

BODY = """
    import time
    from dataclasses import dataclass

    @dataclass(frozen=True)
    class Config:
        x: float = 10

    def warm_up(config, trial):
        (trial.output / "level").write_text((HERE / "level.txt").read_text())

    def stages(config):
        return [Stage("warmup", {}, warm_up)]

    def train(config, trial):
        print("x is", config.x, "and the seed", trial.seed)
        (state := trial.output / "state").write_bytes(bytes(700))
        trial.report(1, 2, checkpoint=state, score=config.x)
        if config.x < 0:
            raise ValueError("a negative x")
        if config.x == 50:
            time.sleep(600)
        (trial.output / "weights").write_bytes(bytes(5000))
        level = float((trial.stages["warmup"] / "level").read_text())
        return Outcomes([config.x + level + trial.seed])
"""
ROWS = '[Row("a"), Row("b", changes={"x": 20}, parent="a")]'


def write_study(project, level=100, rows=ROWS, seeds=2, **parts):
    project.write("level.txt", str(level))
    project.study(BODY, rows, "Config()", seeds, model="stages=stages, predict=print", **parts)
    return project


def write_search(project, level=100):
    write_study(project, level)
    space = 'Space(model, lambda suggest: suggest.uniform("x", 1, 9))'
    project.edit("main(study)", f'main(Search("hunt", [{space}], seeds=1))')
    return project


def jobs(project, stage=None):
    """The folders of the trials, or of a stage, in the order in which they began."""
    found = sorted(Workspace(project.folder).records(), key=lambda each: each[1].started)
    return [folder for folder, record in found if record.stage == stage]


@contextmanager
def holding(project, *flags):
    """Run the script until a trial waits, and kill it when the block ends."""

    def is_waiting():
        records = (record for _, record in Workspace(project.folder).records())
        return any(r.config.get("x") == 50 and r.history for r in records) or sweep.done()

    with ThreadPoolExecutor(1) as pool:
        sweep = pool.submit(project.text, *flags, status=-9)
        wait_until(is_waiting)
        processes = psutil.Process(project.server.pid).children(recursive=True)
        try:
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            sweep.result()
            wait_until(lambda: all_gone(processes))
