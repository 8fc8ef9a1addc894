"""Where torch runs."""

from __future__ import annotations

import torch

from tracker.errors import InputError

DEVICES = ("auto", "cpu", "cuda")


def choose_device(name: str) -> torch.device:
    """The device called `name`; "auto" is CUDA where there is one, else the CPU."""
    if name not in DEVICES:
        raise InputError(f"Unknown device {name!r}. Choose one of: {', '.join(DEVICES)}.")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError(
            f'device="cuda" needs a GPU, and PyTorch {torch.__version__} sees none. '
            'Install a CUDA build of PyTorch on a machine with one, or use device="auto".'
        )
    return torch.device("cpu")
