import pytest

from tests.main2main.steps.scene import Scene


@pytest.fixture
def scene(tmp_path):
    return Scene.create(tmp_path)
