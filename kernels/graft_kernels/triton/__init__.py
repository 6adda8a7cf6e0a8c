"""The Triton path. One source serves Ascend and NVIDIA; only `tiles` tells them apart."""

from graft_kernels.triton.conv import convolve
from graft_kernels.triton.recurrent import recurrent_rule
from graft_kernels.triton.scan import chunked_rule

__all__ = ["chunked_rule", "convolve", "recurrent_rule"]
