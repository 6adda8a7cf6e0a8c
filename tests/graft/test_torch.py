"""torch's builtins, torch.compile and Triton. Each runs in its own process, as all three keep global state."""

import pytest

pytestmark = pytest.mark.slow


def test_patched_code_compiles_whole_and_runs_the_patch(world):
    world.write(
        "up.m",
        """
        import functools
        import torch

        def replaced(x): return x
        def first(x): return x + 1
        def second(x): return x + 2
        def third(x, y=3): return x * y
        def edited(x): return x * 1
        @torch.no_grad()
        def decorated(x): return x * 1
        partial = functools.partial(torch.add, other=1)

        class Layer(torch.nn.Module):
            def forward(self, x): return x + 1

        def model(x):
            ours = replaced(x), first(x), second(x), third(x, 2), third(x=x), edited(x), decorated(x), partial(x)
            return *ours, torch.argsort(x), x.neg(), torch.nn.functional.relu(x)
        """,
    )
    world.run(
        """
        import pickle
        import torch
        from graft import Registry
        from up import m

        def compiled(function, backend="aot_eager"):
            return torch.compile(function, backend=backend, fullgraph=True)

        def tenfold(original, *args, **kwargs):
            return 10 * original(*args, **kwargs)

        x = torch.tensor([1, 2])
        layer, model = compiled(m.Layer()), compiled(m.model)
        before = [y.tolist() for y in model(x)]

        patches = Registry("toy")
        patches.replace("up.m:replaced", by=lambda x: x * 10, why="test")
        ours = "up.m:first", "up.m:second", "up.m:partial", "up.m:Layer.forward"
        for target in (*ours, "torch:argsort", "torch:Tensor.neg", "torch.nn.functional:relu"):
            patches.wrap(target, by=tenfold, why="test")
        for target in ("up.m:edited", "up.m:decorated"):
            patches.edit(target, old="1", new="10", why="test")
        patches.wrap("up.m:third", by=lambda original, x, *a, **k: original(10 * x, *a, **k), why="test")
        patches.activate()

        after = [[10 * n for n in row] for row in before]
        assert [y.tolist() for y in m.model(x)] == after
        assert [y.tolist() for y in model(x)] == after, model(x)
        assert [y.tolist() for y in compiled(lambda x: m.model(x), "eager")(x)] == after
        with torch.device("cpu"):  # a mode, under which torch calls its functions again by name
            assert [y.tolist() for y in m.model(x)] == after
        # Two wrappers of one shape, compiled one after the other, must not be taken for each other.
        assert [compiled(f)(x).tolist() for f in (m.first, m.second, m.edited)] == [[20, 30], [30, 40], [10, 20]]
        assert layer(x).tolist() == [20, 30]
        assert pickle.loads(pickle.dumps(torch.argsort)) is torch.argsort

        patches.revert()
        assert [y.tolist() for y in model(x)] == before
        """
    )


KERNELS = """
    import triton
    import triton.language as tl

    @triton.jit(do_not_specialize=["value"])
    def fill(out, value, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), value)

    @triton.heuristics({"BLOCK": lambda args: 2})
    @triton.jit
    def tuned(out, value, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), value)
"""


def test_kernels_are_patched_and_still_launched_with_a_grid(world):
    world.write("up.m", KERNELS)
    world.write("up.user", "from up.m import fill, tuned")
    world.write("mine", KERNELS.replace("BLOCK), value", "BLOCK), value * 10"))
    world.run(
        """
        import torch
        from graft import Registry
        from up import user

        def launch():
            a, b = torch.zeros(2), torch.zeros(2)
            user.fill[(1,)](a, 3.0, BLOCK=2, num_warps=4)
            user.tuned[(1,)](b, value=3.0)
            return a.tolist() + b.tolist()

        def tenfold(original, out, value, *args, **kwargs):
            return original(out, value * 10, *args, **kwargs)

        for declare in (
            lambda p, name: p.replace(f"up.m:{name}", by=f"mine:{name}", why="test"),
            lambda p, name: p.replace(f"up.m:{name}", by=lambda out, value, BLOCK=0: out.fill_(value * 10), why="test"),
            lambda p, name: p.wrap(f"up.m:{name}", by=tenfold, why="test"),
            lambda p, name: p.edit(f"up.m:{name}", old="value", new="value * 10", why="test"),
        ):
            patches = Registry("toy")
            declare(patches, "fill")
            declare(patches, "tuned")
            patches.activate()
            assert launch() == [30] * 4
            patches.revert()
            assert launch() == [3] * 4

        patches = Registry("toy")
        patches.replace("up.m:fill", by="mine:tuned", why="test")
        assert "BLOCK" in patches.diagnose()[0].reason
        """,
        TRITON_INTERPRET="1",
    )


def test_an_edited_kernel_is_compiled_from_the_new_source(world):
    world.write("up.m", KERNELS)
    world.run(
        """
        from graft import Registry
        from up import m

        old = m.fill.src, m.fill.cache_key
        patches = Registry("toy")
        patches.edit("up.m:fill", old="value", new="value * 10", why="test")
        patches.activate()
        assert "value * 10" in m.fill.src and "value * 10" not in old[0]
        assert m.fill.cache_key != old[1]
        assert m.fill.do_not_specialize == ["value"]
        """,
        TRITON_INTERPRET="0",
    )
