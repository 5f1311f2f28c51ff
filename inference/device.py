"""Which processor runs the models, and in what precision."""

from functools import cache

import torch


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_precision(*, training: bool = False) -> torch.autocast:
    """Half precision where the hardware has it. Emulated bf16 is slower than float32."""
    if device().type == "cuda":
        if training:  # small gradients vanish in float16
            return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(False))
        return torch.autocast("cuda", torch.float16)
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())
