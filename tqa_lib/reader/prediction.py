"""A finished trial answers new questions."""

from collections.abc import Iterator, Sequence

from tqa_lib import Lesson, Prediction, TextEvidence, Trained
from tqa_lib.reader.config import ReaderConfig
from tqa_lib.reader.preparation import make_examples
from tqa_lib.reader.prompts import prompt
from tqa_lib.reader.trials import answers, restore


def predict(
    config: ReaderConfig, trained: Trained, lessons: Sequence[Lesson]
) -> Iterator[Prediction]:
    """Each choice's probability. The evidence is the prompt, with its retrieved part marked."""
    config, reader = restore(config, trained.output, trained.device)
    examples = list(make_examples(config, lessons))
    for example, probabilities in zip(examples, answers(config, reader, examples), strict=True):
        text = prompt(example.question, example.context)
        read = TextEvidence("Prompt", text, (0, len(example.context)) if example.context else None)
        yield Prediction(
            example.question.id, tuple(probabilities), (read,) if trained.explain else ()
        )
