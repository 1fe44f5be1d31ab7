"""Tensors that follow a module between devices, but come from the blueprint, not the weights."""

from torch import Tensor, nn


def add_constants(module: nn.Module, **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor, persistent=False)
