"""The walk from the pin to the target, one signed-off commit a step. `walk.py` is the way in."""
