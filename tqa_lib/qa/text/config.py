"""Where tokens, parses and word vectors come from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TextConfig:
    """The spaCy pipeline, and the pretrained word vectors."""

    pipeline: str = "en_core_web_lg"
    """The name of one of spaCy's pipelines, which is fetched on first use."""
    vectors: Path | None = None
    """A GloVe text file, or a zip archive of one. None takes the pipeline's own vectors."""
