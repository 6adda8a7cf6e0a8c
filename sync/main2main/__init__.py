"""Keeps a vLLM plugin in step with upstream: finds what each commit breaks, and rewrites what is mechanical."""
