import pytest

pytest.register_assert_rewrite("tests.main2main.rewrites.pairs")
