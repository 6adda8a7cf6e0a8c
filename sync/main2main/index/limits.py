"""How intricate source may be. Each limit is many times what real code has, and keeps some cost from squaring."""

ANCESTORS = 100
"""Of one class."""
TESTS = 200
"""In one condition, and around one line."""
FRAMES = 4000
"""Of Python's stack: enough for 500 levels of syntax, and for 300 names that are each defined by the next."""
