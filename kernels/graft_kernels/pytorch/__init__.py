"""The batched PyTorch path: any device, any head size, float32 arithmetic."""

from graft_kernels.pytorch.chunked import chunked_rule
from graft_kernels.pytorch.conv import convolve
from graft_kernels.pytorch.recurrent import recurrent_rule

__all__ = ["chunked_rule", "convolve", "recurrent_rule"]
