"""The settings of GenNet with pretrained parts. They were chosen on RACE's dev set."""

from dataclasses import dataclass, fields
from typing import Literal

from tqa_lib import DiagramConfig, setting
from tqa_lib.reader.config import Source, locate

Evidence = Literal["extracted", "none", "leaked"]


@dataclass(frozen=True)
class Models:
    extractor: Source = (
        "distilbert/distilbert-base-cased-distilled-squad@564e9b582944a57a3e586bbb98fd6f0a4118db7f"
    )
    synthesiser: Source = "google-t5/t5-small@df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
    """An encoder-decoder that answers "question: ... context: ...". Not Flan-T5, which saw RACE."""
    encoder: Source = (
        "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    )

    def __post_init__(self) -> None:
        for field in fields(self):
            locate(self, field.name)


@dataclass(frozen=True)
class PretrainedConfig:
    models: Models = Models()
    evidence: Evidence = "extracted"
    """What the answer is generated from. "leaked" is the span most like the right option."""
    sentences: int = setting(3, ge=1)
    """The extractor reads this many of the passage's, those closest to the question."""
    matched_questions: int = setting(3000, ge=1)
    """Training questions whose answers are generated, to learn how those match the options."""
    int8: bool = True
    """Run the models with 8-bit weights, on an x86 CPU. Elsewhere it changes nothing."""
    diagrams: DiagramConfig = DiagramConfig()
