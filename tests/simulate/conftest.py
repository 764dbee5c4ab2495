import pytest

from simgap.simulate import Simulator, read_scene

SMALL = """
[camera]
position = [-14, -12, 6]
look_at = [0, 0, 0]
width = 128
height = 72
{camera}

[[roads]]
points = [[-50, 0], [50, 0]]
lanes = [2, 2]
lights_every = 40

[[roads]]
points = [[0, -40], [0, 40]]
"""


@pytest.fixture
def scene_file(tmp_path):
    """Writes a small crossing, with more tables after it."""

    def write(more="", camera=""):
        (tmp_path / "scene.toml").write_text(SMALL.format(camera=camera) + more)
        return tmp_path / "scene.toml"

    return write


@pytest.fixture
def small(scene_file):
    return lambda more="", camera="", **options: Simulator(read_scene(scene_file(more, camera)), **options)
