"""The settings of the epoch loop."""

from dataclasses import dataclass

from tqa_lib.spec.settings import Precision, setting


@dataclass(frozen=True)
class TrainConfig:
    """Adam on shuffled batches. The defaults are those of the f-GCN paper."""

    epochs: int = setting(10, ge=1)
    lr: float = setting(1e-3, gt=0)
    batch_size: int = setting(32, ge=1)
    decay: float = setting(0.9, gt=0, le=1)
    """The learning rate is multiplied by this after each epoch."""
    clip: float | None = setting(None, gt=0)
    """The largest gradient norm; None leaves gradients as they are."""
    patience: int | None = setting(None, ge=1)
    """Stop after this many epochs without a better dev figure, and keep the best epoch."""
    precision: Precision = "auto"
