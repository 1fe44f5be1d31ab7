"""Buffers that move with a module between devices, but are built from the spec, not saved."""

from torch import Tensor, nn


def add_constants(module: nn.Module, **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor, persistent=False)
