"""The XmCNN network and its training, in PyTorch. It draws on no global random state."""

import contextlib
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from fastcmb.table.gpu import names_gpu

_FILTERS = (32, 16, 8)
_POOL = 2
_GATE_PENALTY = 1e-3  # closes the gates of inputs that earn nothing
_GATE_SPEED = 20  # a gate must travel several units while the other weights move by tenths
_SCORED_ROWS = 1024


class Network(nn.Module):
    """CancelOut, a convolutional block for each width, and a dense classifier."""

    def __init__(
        self, inputs: int, classes: int, widths: Sequence[int], dense: Sequence[int], gated: bool
    ) -> None:
        super().__init__()
        self.gates = nn.Parameter(torch.empty(inputs, device="meta")) if gated else None
        self.blocks = nn.ModuleList()
        for width in widths:
            channels = itertools.pairwise((1, *_FILTERS))
            layers = (nn.Conv1d(*pair, width, device="meta") for pair in channels)
            self.blocks.append(nn.ModuleList(layers))
        extracted = len(widths) * _FILTERS[-1] * math.ceil(inputs / _POOL) or inputs
        units = itertools.pairwise((extracted, *dense, classes))
        self.dense = nn.ModuleList(nn.Linear(*pair, device="meta") for pair in units)
        self.to_empty(device="cpu")

    def forward(
        self, x: torch.Tensor, drop: Callable[[torch.Tensor], torch.Tensor] = lambda x: x
    ) -> torch.Tensor:
        """Return each class's logit; ``drop`` applies dropout."""
        if self.gates is not None:
            x = x * torch.sigmoid(self.gates)  # Eq. 1
        maps = []
        for block in self.blocks:
            found = x[:, None]
            for layer in block:  # type: ignore[attr-defined]
                width = layer.kernel_size[0]
                found = layer(functional.pad(found, ((width - 1) // 2, width // 2))).relu()
            maps.append(functional.avg_pool1d(drop(found), _POOL, ceil_mode=True).flatten(1))
        x = torch.cat(maps, 1) if maps else x
        for layer in list(self.dense)[:-1]:
            x = layer(x).relu()
        return self.dense[-1](drop(x))

    def logits(self, rows: torch.Tensor) -> torch.Tensor:
        """Score rows in bounded memory."""
        with torch.no_grad():
            return torch.cat([self(part) for part in rows.split(_SCORED_ROWS)])


@contextlib.contextmanager
def running_on(device: str, threads: int) -> Iterator[None]:
    """Check the device, and hold PyTorch to a number of threads."""
    if names_gpu(device) and not torch.cuda.is_available():
        raise RuntimeError(
            "device='cuda' needs an NVIDIA GPU and a CUDA build of PyTorch, and none was found"
        )
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def train(
    network: Network,
    rows: Sequence[np.ndarray],
    held: Sequence[np.ndarray],
    settings: Any,
    seed: int,
) -> tuple[dict[str, np.ndarray], list[dict[str, float]]]:
    """Train by an `XmCNNClassifier`'s settings; return the best weights, and the history."""
    device = settings.device
    random = torch.Generator(device).manual_seed(seed)
    network = network.to(device)
    x, y = (torch.tensor(array, device=device) for array in rows)
    held_x, held_y = (torch.tensor(array, device=device) for array in held)
    for name, weights in network.named_parameters():
        if name.endswith("weight"):
            nn.init.kaiming_uniform_(weights, nonlinearity="relu", generator=random)
        else:
            nn.init.constant_(weights, float(name == "gates"))
    layers = [*network.blocks.parameters(), *network.dense.parameters()]
    optimiser = torch.optim.Adam(layers, settings.learning_rate, fused=True)
    if network.gates is not None:
        gate_rate = settings.learning_rate * _GATE_SPEED
        optimiser.add_param_group({"params": [network.gates], "lr": gate_rate})
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimiser, factor=0.5, patience=settings.halving_patience
    )

    def drop(values: torch.Tensor) -> torch.Tensor:
        is_kept = torch.rand(values.shape, generator=random, device=device) >= settings.dropout
        return values * is_kept / (1 - settings.dropout)

    size = min(settings.batch_size, max(len(x) // 32, 16))  # small data still gets steps enough
    history: list[dict[str, float]] = []
    best = math.inf
    best_epoch = 0
    kept = {}
    for epoch in range(settings.max_epochs):
        for batch in torch.randperm(len(x), generator=random, device=device).split(size):
            loss = functional.cross_entropy(network(x[batch], drop), y[batch])
            if network.gates is not None:
                loss = loss + _GATE_PENALTY * torch.sigmoid(network.gates).sum()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        found = float(functional.cross_entropy(network.logits(held_x), held_y))
        if not math.isfinite(found):
            raise ValueError("the training diverged: lower learning_rate")
        rate = optimiser.param_groups[0]["lr"]
        history.append({"epoch": epoch + 1, "validation_loss": found, "learning_rate": rate})
        plateau.step(found)
        if settings.verbose:
            print(f"epoch {epoch + 1}: validation loss {found:.4f}", file=sys.stderr, flush=True)
        if found < best:
            best = found
            best_epoch = epoch
            state = network.state_dict()
            kept = {name: weights.cpu().numpy().copy() for name, weights in state.items()}
        elif epoch - best_epoch >= settings.patience:
            break
    return kept, history


def score(
    network: Network, weights: dict[str, np.ndarray], rows: np.ndarray, device: str
) -> np.ndarray:
    """Return logits, in double precision so that the size of a batch does not show in them."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    x = torch.tensor(rows, dtype=torch.float64, device=device)
    return network.to(device, torch.float64).logits(x).cpu().numpy()
