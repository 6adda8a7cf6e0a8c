# mypy: disable-error-code="no-untyped-def"
"""What happens before what on a GPU. Other targets compile none of this.

A kernel may start while the one before it still runs. Until `await_earlier` it writes nothing, and reads only what was
there before the call. The convolution comes first in a call, and waits before anything else.
"""

import triton
import triton.language as tl


@triton.jit
def await_earlier(OVERLAP: tl.constexpr):
    """Wait for the launch before this one. A program that has nothing to do waits too, for the sake of the next."""
    if OVERLAP:
        tl.extra.cuda.gdc_wait()


@triton.jit
def admit_next(OVERLAP: tl.constexpr):
    """Let the next launch start. A call's last kernel never does, so that our caller need know nothing of this."""
    if OVERLAP:
        tl.extra.cuda.gdc_launch_dependents()


@triton.jit
def fence(natural):
    """Keep the assembler from moving work across this line, with a loop that it cannot tell never runs.

    Left alone, it saves registers by putting off each load until its use, so that their latencies add up.
    """
    while natural < 0:
        tl.debug_barrier()
        natural *= 3
