"""Tensor and pipeline parallelism, with multiprocessing and with Ray."""

import os
import tempfile

import pytest

from tests.graft_npu.conftest import Runner
from tests.graft_npu.engines import MTP, PROMPTS, V1, V2, generate
from tests.graft_npu.lines import OLDER, ON_NPU, PINNED, CallError

pytestmark = pytest.mark.slow

REQUESTS = PROMPTS[:4]


@pytest.mark.parametrize(("name", "ranks", "v2_by_default"), [("qwen3.5-moe", 2, True), ("qwen3-next", 4, False)])
def test_tensor_parallel(line, tiny, name, ranks, v2_by_default):
    """The engine core has a process of its own here, and must choose the runner that its workers do."""
    model, env = tiny(name), {"VLLM_ENABLE_V1_MULTIPROCESSING": "1"}
    run = line.call(generate, model.path, REQUESTS, tensor_parallel_size=ranks, env=env, **MTP)
    assert run.tokens() == model.greedy(REQUESTS, run.tokens())
    assert run.acceptance[0]
    assert run.runners == [V1 if line.version == OLDER and not v2_by_default else V2] * ranks


def generate_on_ray(path, ranks):
    import ray
    import ray._private.node

    # Keep this: even with the dashboard and usage statistics off, Ray's API server asks cloud metadata addresses.
    ray._private.node.Node.start_api_server = lambda *args, **kwargs: None
    pretended = {} if ON_NPU else {"NPU": ranks}
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        local = {"_node_ip_address": "127.0.0.1", "include_dashboard": False, "_temp_dir": folder}
        ray.init("local", num_cpus=1, resources=pretended, object_store_memory=2**27, **local)
        try:
            return generate(path, REQUESTS, tensor_parallel_size=ranks, distributed_executor_backend="ray")
        finally:
            ray.shutdown()


@pytest.mark.parametrize(("version", "ranks"), [(PINNED, 4), (OLDER, 2)])
def test_tensor_parallel_on_ray(lines, tiny, version, ranks):
    model = tiny("qwen3.5")
    run = lines(version).call(generate_on_ray, model.path, ranks)
    assert run.tokens() == model.greedy(REQUESTS, run.tokens())
    assert run.runners == [V1 if version == OLDER else V2] * ranks


def variables_for_ray_workers():
    import vllm.plugins

    vllm.plugins.load_general_plugins()
    from vllm.v1.executor import ray_executor_v2

    return set(ray_executor_v2.get_driver_env_vars(worker_specific_vars=ray_executor_v2.WORKER_SPECIFIC_ENV_VARS))


def test_ray_workers_keep_their_own_visible_devices(lines):
    line, env = lines(PINNED), {"ASCEND_RT_VISIBLE_DEVICES": "1", "HCCL_BUFFSIZE": "200"}
    assert line.call(variables_for_ray_workers, env=env) & set(env) == {"HCCL_BUFFSIZE"}
    assert line.call(variables_for_ray_workers, env=env | {"GRAFT_DISABLE": "*get_driver_env_vars"}) >= set(env)


def log_who_receives():
    """Print the rank of each worker that waits for sampled tokens."""
    import vllm.plugins

    vllm.plugins.load_general_plugins()
    from vllm.distributed import get_pp_group
    from vllm.v1.worker.gpu.pp_utils import PPHandler

    receive = PPHandler.receive

    def logged(*args, **kwargs):
        os.write(1, f"rank {get_pp_group().rank_in_group} receives\n".encode())
        return receive(*args, **kwargs)

    PPHandler.receive = logged


@pytest.mark.skipif(ON_NPU, reason="the log needs workers that are forked")
def test_pipeline_parallel_receives_tokens_only_before_the_last_rank(line, tiny, capsys):
    model = tiny("qwen3.5")
    run = Runner(line, v2=True).generate(model.path, REQUESTS, pipeline_parallel_size=2, before=log_who_receives)
    assert run.tokens() == model.greedy(REQUESTS, run.tokens())
    log = capsys.readouterr().out
    assert "rank 0 receives" in log
    assert "rank 1 receives" not in log


def v1_ranks_that_receive():
    from unittest.mock import Mock

    from vllm.v1.worker import gpu_model_runner

    def receives(rank):
        gpu_model_runner.get_pp_group = lambda: Mock(world_size=3, is_last_rank=rank == 2)
        runner = Mock(execute_model_state=None, use_async_scheduling=True, kv_connector_output=None)
        gpu_model_runner.GPUModelRunner.sample_tokens(runner, None)
        return runner._pp_receive_prev_sampled_token_ids_to_input_batch.called

    return [rank for rank in range(3) if receives(rank)]


def test_pipeline_parallel_on_the_v1_runner(lines, tiny):
    model = tiny("qwen3.5")
    run = Runner(lines(OLDER), v2=False).generate(model.path, REQUESTS, pipeline_parallel_size=2)
    assert run.tokens() == model.greedy(REQUESTS, run.tokens())
    assert lines(OLDER).call(v1_ranks_that_receive) == [0, 1]
    with pytest.raises(CallError, match="does not support speculation with pipeline parallelism"):
        Runner(lines(OLDER), v2=False).generate(model.path, pipeline_parallel_size=2, **MTP)
