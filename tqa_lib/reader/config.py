"""The reader's settings. Prompts and retrieval defaults were chosen on training lessons."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tqa_lib import DiagramConfig, TrainConfig, setting

Source = str | Path
"""A Hugging Face model: a folder, a hub name, or a hub name and a revision as `name@revision`."""


def locate(config: object, field: str) -> None:
    """Turn the name of a folder into a `Path`, which counts in a trial's identity by content."""
    name = str(getattr(config, field)).strip()
    if not name:
        raise ValueError(f"{field} is empty; give a hub name or a folder")
    folder = Path(name).expanduser()
    object.__setattr__(config, field, folder.absolute() if folder.is_dir() else name)


@dataclass(frozen=True)
class RetrievalConfig:
    """Which parts of the lesson go into the prompt."""

    unit: Literal["paragraph", "sentence"] = "sentence"
    passages: int = setting(5, ge=0)
    """How many of them; 0 leaves the lesson out."""
    dense: float = setting(0.5, ge=0, le=1)
    """The weight of the encoder's cosine similarity. TF-IDF's has the rest."""
    encoder: Source = (
        "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    )
    """A sentence encoder that was trained with mean pooling."""
    summaries: bool = False
    """Also search the lesson's introduction, summary and vocabulary."""

    def __post_init__(self) -> None:
        locate(self, "encoder")

    @property
    def uses_encoder(self) -> bool:
        """Whether the encoder is needed at all."""
        return bool(self.passages and self.dense)


@dataclass(frozen=True)
class ReaderConfig:
    """By default, Flan-T5 base reads a few sentences of the lesson and is not trained."""

    model: Source = "google/flan-t5-base@7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"
    """An encoder-decoder of the T5 family."""
    max_tokens: int = setting(512, ge=1)
    """The longest prompt. Retrieved text is cut to fit, and the question never is."""
    retrieval: RetrievalConfig = RetrievalConfig()
    diagram_text: bool = True
    """Give a diagram question its labels, and let it retrieve from the teaching diagrams' text."""
    diagrams: DiagramConfig = DiagramConfig()
    tune: Literal["nothing", "adapters", "all"] = "nothing"
    """What is fine-tuned. Adapters are low-rank updates beside the frozen linear layers (LoRA)."""
    adapter_rank: int = setting(8, ge=1)
    train_questions: int | None = setting(None, ge=1)
    """Fine-tune on no more questions than this, the same ones for every seed."""
    train: TrainConfig = TrainConfig(epochs=1, lr=3e-4, batch_size=8, clip=1.0)
    int8: bool = False
    """Answer with 8-bit weights, on an x86 CPU. Elsewhere it changes nothing."""
    matching: bool = False
    """Answer a lesson's matching questions together, so that no two take the same choice."""

    def __post_init__(self) -> None:
        locate(self, "model")
        if self.train.patience:
            raise ValueError("the reader trains for train.epochs and takes no train.patience")
        if self.int8 and self.tune != "nothing":
            raise ValueError("8-bit weights cannot be fine-tuned; set int8=false or tune=nothing")
