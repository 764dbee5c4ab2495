"""Making frames: a built-in simulator, and clones of real recordings."""

from simgap.simulate.cloning import clone
from simgap.simulate.recording import simulate
from simgap.simulate.scene import Condition, Scene, read_scene
from simgap.simulate.simulator import Simulator

__all__ = ["Condition", "Scene", "Simulator", "clone", "read_scene", "simulate"]
