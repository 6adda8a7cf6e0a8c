"""Runs the checks over a plugin, and names the commit behind each problem. `main2main.analyzer` is the way in."""
