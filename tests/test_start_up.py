"""A small comparison takes little longer than its imports, so the heavy libraries must stay out of it."""

import subprocess
import sys

import pytest
from planted import World, arguments

SCIPY = ("fft", "interpolate", "ndimage", "optimize", "sparse", "spatial", "stats")
HEAVY = {
    "cv2",
    "matplotlib",
    "numba",
    "pandas",
    "sklearn",
    "torch",
    "yaml",
    *(f"scipy.{one}" for one in SCIPY),
}
COMMAND = "from simgap.cli import main; assert main(sys.argv[1:]) == 0"
FIGURES_ONLY = (
    "import simgap; _, _, real, sim, _, first, _, second, *_ = sys.argv; "
    "assert simgap.compare(real, sim, real_predictions=first, sim_predictions=second).gaps"
)


@pytest.mark.parametrize(
    ("program", "unwanted"), [(COMMAND, HEAVY), (FIGURES_ONLY, {*HEAVY, "cyclopts", "jinja2", "rich"})]
)
def test_a_small_comparison_imports_nothing_heavy(tmp_path, program, unwanted):
    world = World(frames=100, objects=3)
    words = arguments(tmp_path, world.tables(0), world.but(smallest=20, size=40).tables(1))
    command = [sys.executable, "-c", f"import sys; {program}; print(*sys.modules)", *words]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "polars" in modules and not modules & {*unwanted, "simgap.api.estimating"}
