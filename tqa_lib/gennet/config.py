"""GenNet's settings. The defaults are those of the paper's section 4.2, where it gives one."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tqa_lib.qa.diagrams.graph import DiagramConfig
from tqa_lib.qa.text.config import TextConfig
from tqa_lib.spec.settings import setting
from tqa_lib.training.config import TrainConfig


@dataclass(frozen=True)
class PartConfig:
    """What one network does differently from the others. None takes the model's own setting."""

    epochs: int | None = setting(None, ge=1)
    lr: float | None = setting(None, gt=0)
    batch_size: int | None = setting(None, ge=1)
    hidden: int | None = setting(None, ge=1)
    dropout: float | None = setting(None, ge=0, lt=1)


@dataclass(frozen=True)
class ExtractorConfig(PartConfig):
    """S-Net's evidence extraction."""

    pretrain: bool = True
    """Train on SQuAD first, if `squad` names it."""
    pretrain_epochs: int | None = setting(None, ge=1)
    min_rouge: float = setting(0.5, gt=0, le=1)
    """Train on the questions whose best span has at least this ROUGE-L with the right option."""
    max_span: int = setting(30, ge=1)


@dataclass(frozen=True)
class SynthesiserConfig(PartConfig):
    """S-Net's answer synthesis."""

    words: int = setting(5000, ge=1)
    """The decoder writes the training answers' most frequent words. Others come from the span."""
    gold_share: float = setting(0.5, ge=0, le=1)
    """How often training shows a question's gold span, if it has one, and not the extracted one."""
    beam: int = setting(4, ge=1, le=64)
    """1 decodes greedily."""
    max_answer: int = setting(20, ge=1)


@dataclass(frozen=True)
class SelectorConfig(PartConfig):
    """The bilinear choice among the options."""

    answer: Literal["generated", "span", "question", "none"] = "generated"
    """What the options are compared with."""
    false_alarms: float = setting(0.1, ge=0, lt=1)
    """The share of answerable dev questions that the "no option matches" threshold may refuse."""


@dataclass(frozen=True)
class GenNetConfig:
    """GenNet: extract evidence, generate an answer from it, and select the closest option."""

    passages: int | None = setting(None, ge=2)
    """Train on at most this many passages (on TQA, lessons). None takes them all."""
    generator_share: float = setting(0.5, gt=0, lt=1)
    """The share of them that trains the extractor and synthesiser. The rest train the selector."""
    vocabulary: int = setting(65_000, ge=1)
    tune_vectors: bool = False
    hidden: int = setting(128, ge=1)
    character_hidden: int = setting(128, ge=0)
    """The width of the character embeddings and their GRU. 0 reads no characters."""
    dropout: float = setting(0.45, ge=0, lt=1)
    squad: Path | None = None
    """A SQuAD JSON file to pre-train the extractor on."""
    train: TrainConfig = TrainConfig(epochs=80, lr=0.005, decay=1.0, clip=10.0, patience=5)
    extractor: ExtractorConfig = ExtractorConfig()
    synthesiser: SynthesiserConfig = SynthesiserConfig()
    selector: SelectorConfig = SelectorConfig()
    text: TextConfig = TextConfig()
    diagrams: DiagramConfig = DiagramConfig()


# What follows is derived from the above. Each stage gets only the settings that it depends on, so
# that rows which differ in others share it.


@dataclass(frozen=True)
class CorpusConfig:
    """What the prepared arrays depend on."""

    passages: int | None
    vocabulary: int
    text: TextConfig
    diagrams: DiagramConfig


@dataclass(frozen=True)
class Network:
    """The size and training of one network."""

    hidden: int
    character_hidden: int
    dropout: float
    tune_vectors: bool
    train: TrainConfig


@dataclass(frozen=True)
class Pretraining:
    """The stage that trains the extractor on SQuAD."""

    squad: Path
    text: TextConfig
    network: Network
    max_span: int


@dataclass(frozen=True)
class Extraction:
    """The stage that trains the extractor and marks every question's evidence."""

    corpus: CorpusConfig
    generator_share: float
    network: Network
    min_rouge: float
    max_span: int


@dataclass(frozen=True)
class Synthesis:
    """The stage that trains the synthesiser and writes the answers that the selector reads."""

    corpus: CorpusConfig
    generator_share: float
    network: Network
    min_rouge: float
    words: int
    gold_share: float
    beam: int
    max_answer: int


def corpus_of(config: GenNetConfig) -> CorpusConfig:
    """The settings of preparation."""
    return CorpusConfig(config.passages, config.vocabulary, config.text, config.diagrams)


def network_of(config: GenNetConfig, part: PartConfig) -> Network:
    """The model's settings with one part's own put in."""
    train = config.train
    return Network(
        part.hidden or config.hidden,
        config.character_hidden,
        config.dropout if part.dropout is None else part.dropout,
        config.tune_vectors,
        replace(
            train,
            epochs=part.epochs or train.epochs,
            lr=part.lr or train.lr,
            batch_size=part.batch_size or train.batch_size,
        ),
    )


def pretraining_of(config: GenNetConfig) -> Pretraining | None:
    """The settings of the SQuAD stage, if there is one."""
    own = config.extractor
    if config.squad is None or not own.pretrain:
        return None
    network = network_of(config, replace(own, epochs=own.pretrain_epochs))
    # SQuAD has its own vocabulary, so vectors tuned there would be of no use afterwards.
    return Pretraining(
        config.squad, config.text, replace(network, tune_vectors=False), own.max_span
    )


def extraction_of(config: GenNetConfig) -> Extraction:
    """The settings of the extractor's stage."""
    own = config.extractor
    network = network_of(config, own)
    return Extraction(
        corpus_of(config), config.generator_share, network, own.min_rouge, own.max_span
    )


def synthesis_of(config: GenNetConfig) -> Synthesis:
    """The settings of the synthesiser's stage."""
    own = config.synthesiser
    return Synthesis(
        corpus_of(config),
        config.generator_share,
        replace(network_of(config, own), character_hidden=0),  # Equation 1 reads words alone.
        config.extractor.min_rouge,
        own.words,
        own.gold_share,
        own.beam,
        own.max_answer,
    )
