"""Time and memory of the f-GCN on every tenth lesson, and on all of them."""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.measuring import cold_cache, cost
from tqa_lib import Trial
from tqa_lib.fgcn import FGCN
from tqa_lib.qa.datasets.lessons import Task
from tqa_lib.spec.settings import Precision


def prepare(task: Task, folder: Path) -> None:
    from tqa_lib.fgcn.preparation import make_examples

    make_examples(FGCN.config, task.train, task.scored).save(folder / "data")


def train(folder: Path, precision: Precision) -> None:
    """SSOC and then two supervised epochs in one process, as on a worker that is reused."""
    config = replace(FGCN.config, train=replace(FGCN.config.train, epochs=2, precision=precision))
    (stage,) = FGCN.stages(config)
    stage.train(stage.config, Trial(0, folder / "ssoc", folder / "data"))
    FGCN.train(
        config, Trial(0, folder / "model", folder / "data", stages={"ssoc": folder / "ssoc"})
    )


def main() -> None:
    # Imported here, so that they do not count in the memory of the processes that train.
    from tqa_lib.qa.datasets.catalog import open_tqa
    from tqa_lib.qa.datasets.tasks import load_task
    from tqa_lib.qa.text.pipeline import find_pipeline

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="TQA's folder or archive; default: as in a sweep")
    parser.add_argument("--precision", choices=("bfloat16", "float32"), default="bfloat16")
    args = parser.parse_args()
    data = open_tqa(args.data)
    whole = load_task(data)
    find_pipeline(FGCN.config.text.pipeline)

    print(f"{data.name}, {args.precision}")
    print("questions  prepare s  prepare MB  arrays MB  train s  train MB")
    for task in (Task(whole.train[::10], whole.scored[::10]), whole):
        with cold_cache() as folder:
            preparing = cost(prepare, task, folder)
            arrays = sum(file.stat().st_size for file in (folder / "data").iterdir()) / 1e6
            training = cost(train, folder, args.precision)
        questions = sum(len(lesson.questions) for lesson in task.train + task.scored)
        print(
            f"{questions:9,}{preparing.seconds:11.1f}{preparing.megabytes:12.0f}{arrays:11.0f}"
            f"{training.seconds:9.1f}{training.megabytes:10.0f}"
        )


if __name__ == "__main__":
    main()
