"""The global settings of torch that change numbers."""

import sys
from contextlib import suppress
from typing import Any


def changed_settings() -> dict[str, str]:
    """Those that are not at their defaults. torch must have been imported."""
    torch = sys.modules["torch"]
    settings = {
        "default dtype": (torch.get_default_dtype(), torch.float32),
        "default device": (torch.get_default_device().type == "meta", False),
        "grad mode": (torch.is_grad_enabled(), True),
        "deterministic mode": (torch.are_deterministic_algorithms_enabled(), False),
        "matmul precision": (_matmul_precision(torch.backends.cuda.matmul), "none"),
    }
    return {f"torch's {k}": str(now) for k, (now, usual) in settings.items() if now != usual}


def _matmul_precision(matmul: Any) -> str:
    """Before 2.9, torch had only the switch for TF32."""
    with suppress(AttributeError, AssertionError):
        return str(matmul.fp32_precision)
    return "tf32" if matmul.allow_tf32 else "none"
