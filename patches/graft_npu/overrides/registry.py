"""The registry that the other modules fill."""

from graft import Registry

patches = Registry("graft_npu", upstream="vllm")
