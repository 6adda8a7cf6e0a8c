"""The model runners' bookkeeping and sampling, which vLLM writes in Triton, as batched PyTorch.

The same code runs on an NPU and in host mode. None of it waits for the device or loops over sequences.
"""
