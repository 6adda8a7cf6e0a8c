"""Learns what to write from how the upstream commit changed its own code."""
