"""How much to work on at a time."""

from torch import Tensor

CPU_BLOCK = 2**19
"""Elements. A few temporaries of this size stay in a processor's cache, and the allocator reuses their pages."""
ACCELERATOR_BLOCK = 2**26
"""An accelerator pays for each launch instead, so there a block only bounds the memory."""


def per_block(item: Tensor) -> int:
    """How many tensors like `item` make a block. At least one."""
    return max((CPU_BLOCK if item.is_cpu else ACCELERATOR_BLOCK) // item.numel(), 1)
