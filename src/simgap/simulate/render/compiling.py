"""Compiling the kernels, which the first render on a machine waits for."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from simgap.bars import step
from simgap.simulate.render.camera import Pinhole
from simgap.simulate.render.mesh import Material, Placed, flat
from simgap.simulate.render.picture import look, render
from simgap.simulate.render.world import Lighting, World

DESCRIPTION = "Compiling the ray tracer"


@cache
@step(DESCRIPTION)
def compile_kernels() -> None:
    """Render one triangle, so that Numba compiles every kernel or loads it from its cache."""
    world = World([Placed(flat(np.eye(3)[None], Material()))], Lighting(np.ones((4, 4, 3), np.float32)))
    camera = Pinhole(np.eye(3, 4), 4, 4)
    render(world, camera, look(world, camera), subjects=0)


@contextmanager
def compiling_aside() -> Iterator[None]:
    """Fill Numba's cache during the work inside. It takes a process, since compiling holds the GIL."""
    code = f"from {__name__} import compile_kernels; compile_kernels()"
    # If it fails, the first render compiles, and shows any error.
    with subprocess.Popen([sys.executable, "-P", "-c", code], stderr=subprocess.DEVNULL) as process:
        try:
            yield
            with step(DESCRIPTION):
                process.wait()
        finally:
            process.kill()
