"""Scoring on an NVIDIA GPU. This module itself loads no CUDA library."""

from typing import Any

from fastcmb.extras import need


class NoGpuError(RuntimeError):
    """CUDA was asked for, and cannot be used here."""


def names_gpu(device: Any) -> bool:
    """Say whether a device is the GPU."""
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")
    return bool(device == "cuda")


def on_gpu(device: Any) -> bool:
    """Say whether a device is the GPU; raise if it is and Numba cannot use one."""
    if not names_gpu(device):
        return False
    try:
        need("numba_cuda", "cuda")
        from numba import cuda

        found = cuda.is_available()
    except Exception as error:  # a mismatched Numba release fails in ways other than ImportError
        raise NoGpuError(f"CUDA cannot be used: {error}") from None
    if not found:
        raise NoGpuError("CUDA cannot be used: no NVIDIA GPU, driver or toolkit was found")
    return True
