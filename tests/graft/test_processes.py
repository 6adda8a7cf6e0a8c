"""The same patches in every process, and patched things that pickle."""

import os

import pytest


@pytest.fixture(autouse=True)
def plugin(world):
    world.write(
        "up.m",
        """
        def replaced(): return "old"
        def wrapped(): return "old"
        def edited(): return "old"
        class Thing:
            def method(self): return "old"
        class Swapped:
            def __call__(self): return "old"

        def everything():
            return [replaced, wrapped, edited, Thing().method, Swapped()]
        """,
    )
    world.write("plugin.registry", "from graft import Registry\npatches = Registry('toy')")
    world.write(
        "plugin.overrides",
        """
        from plugin.registry import patches

        patches.replace("up.m:replaced", by=lambda: "new", why="test")
        patches.wrap("up.m:wrapped", by=lambda original: "new", why="test")
        patches.edit("up.m:edited", old="'old'", new="'new'", why="test")

        @patches.replace("up.m:Thing.method", why="test")
        def under_another_name(self): return "new"

        def declare():
            @patches.replace("up.m:Swapped", why="test")
            class Local:
                def __call__(self): return "new"
        declare()
        """,
    )


def test_children_and_grandchildren_are_patched_however_they_start(world):
    script = """
        import multiprocessing, operator
        from concurrent.futures import ProcessPoolExecutor
        from up import m

        def in_child(method, depth):
            with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                deeper = pool.submit(in_child, method, depth - 1).result() if depth else set()
                return deeper | set(pool.map(operator.call, m.everything()))

        if __name__ == "__main__":
            from plugin.overrides import patches
            patches.activate()
            print(in_child("fork", 0), in_child("spawn", 1), in_child("forkserver", 0))
            patches.revert()
            print(in_child("spawn", 0))
    """
    result = world.run(script)
    assert (result.stdout, result.stderr) == ("{'new'} {'new'} {'new'}\n{'old'}\n", "")


@pytest.mark.parametrize(("guard", "expected"), [("True", "new"), ("__name__ == '__main__'", "old")])
def test_a_script_s_own_registry_is_carried_or_its_absence_is_told(world, guard, expected):
    script = f"""
        import multiprocessing
        from graft import Registry
        from up import m

        patches = Registry("script")
        if {guard}:
            patches.edit("up.m:edited", old="'old'", new="'new'", why="test")

        if __name__ == "__main__":
            patches.activate()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(m.edited))
    """
    result = world.run(script)
    assert result.stdout.strip() == expected
    assert ("lacks patches of 'script'" in result.stderr) == (expected == "old")


def test_vllm_is_told_to_copy_our_variables_to_ray_workers(patches, monkeypatch):
    monkeypatch.setenv("GRAFT_DISABLE", "up.*")
    monkeypatch.setenv("VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY", "MINE_")
    patches.activate()
    assert os.environ["VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY"] == "MINE_,GRAFT_"


@pytest.mark.slow
def test_ray_workers_are_patched(world):
    script = """
        import operator, tempfile
        import ray
        from graft import Registry
        from plugin.overrides import patches
        from up import m

        # Even with the dashboard and usage statistics off, this process would ask cloud metadata addresses.
        quiet = Registry("quiet", upstream="ray")
        quiet.replace("ray._private.node:Node.start_api_server", by=lambda *args, **kwargs: None, why="Stay local.")
        quiet.activate()
        assert quiet.status()[0].state == "applied"

        patches.activate()
        with tempfile.TemporaryDirectory() as folder, ray.init(
            address="local", num_cpus=1, num_gpus=0, include_dashboard=False, object_store_memory=80 * 2**20,
            runtime_env={"worker_process_setup_hook": patches.activate}, _node_ip_address="127.0.0.1", _temp_dir=folder,
        ):
            call = ray.remote(lambda function: function())
            print("sent:", set(ray.get([call.remote(function) for function in m.everything()])))
            print("there:", ray.get(call.remote(lambda: set(map(operator.call, m.everything())))))
    """
    assert world.run(script).stdout.endswith("sent: {'new'}\nthere: {'new'}\n")
