import sys

import pytest

needs_3_15 = pytest.mark.skipif(sys.version_info < (3, 15), reason="a plugin is read by the running Python's parser")
