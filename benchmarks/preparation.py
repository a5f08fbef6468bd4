"""The f-GCN's cold preparation, beside spaCy parsing the same paragraphs and nothing else."""

import argparse

from benchmarks.measuring import cold_cache, cost
from tqa_lib.fgcn import FGCN
from tqa_lib.qa.datasets.catalog import open_tqa
from tqa_lib.qa.datasets.tasks import load_task
from tqa_lib.qa.text.parsing import BATCH_SIZE
from tqa_lib.qa.text.pipeline import find_pipeline, load_pipeline
from tqa_lib.spec.data import Data


def parse_only(paragraphs: list[str]) -> None:
    for _ in load_pipeline(FGCN.config.text.pipeline).pipe(paragraphs, batch_size=BATCH_SIZE):
        pass


def prepare(data: Data) -> None:
    assert FGCN.prepare
    FGCN.prepare(FGCN.config, data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="TQA's folder or archive; default: as in a sweep")
    data = open_tqa(parser.parse_args().data)
    task = load_task(data)
    paragraphs = [p for lesson in task.train + task.scored for p in lesson.paragraphs]
    find_pipeline(FGCN.config.text.pipeline)

    parsing = cost(parse_only, paragraphs)
    with cold_cache():
        whole = cost(prepare, data)
    print(f"{data.name}, {len(paragraphs):,} paragraphs, CPU seconds")
    print(f"spaCy alone     {parsing.seconds:7.1f}")
    print(f"cold preparation{whole.seconds:7.1f}{whole.seconds / parsing.seconds:7.2f}x")


if __name__ == "__main__":
    main()
