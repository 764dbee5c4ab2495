"""One rendered frame with its exact labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from simgap.images.files import Rgb
from simgap.simulate import weather
from simgap.simulate.render.camera import Pinhole
from simgap.simulate.render.compiling import compile_kernels
from simgap.simulate.render.mesh import Placed, transformed
from simgap.simulate.render.picture import SAMPLES, Backdrop, Sight, look, render
from simgap.simulate.render.rays import NOTHING
from simgap.simulate.render.world import Lamp, World
from simgap.simulate.scene import Condition

BACKGROUND = ("sky", "road", "marking", "pavement", "ground", "building", "vegetation", "furniture", "other")


class Actor(NamedTuple):
    """A vehicle in a frame."""

    placed: Placed
    class_name: str
    track: str
    variant: str
    speed: float | None = None


class Label(msgspec.Struct, frozen=True):
    """A vehicle of which at least one pixel shows. Boxes run along pixel edges."""

    class_name: str = msgspec.field(name="kind")
    box: tuple[int, int, int, int]  # Around its pixels in the instance mask.
    whole_box: tuple[float, float, float, float]  # Around all of it, hidden or not, clipped to the image.
    track: str
    instance: int
    pixels: int
    occlusion: float
    truncation: float
    distance: float  # Over the ground, from the camera to its middle.
    speed: float | None
    variant: str


class IgnoreRegion(msgspec.Struct, frozen=True):
    """A part of a photo that a clone keeps. What a model finds there says nothing about the rendering."""

    class_name: str
    box: tuple[float, float, float, float]


class Frame(NamedTuple):
    image: Rgb
    classes: NDArray[np.uint8]  # Indexes into BACKGROUND, followed by the vehicles' classes.
    instances: NDArray[np.uint16]  # 0, or a label's `instance`.
    labels: list[Label]
    regions: tuple[IgnoreRegion, ...] = ()


class Shot(NamedTuple):
    """All that decides how a frame looks."""

    camera: Pinhole
    actors: Sequence[Actor]
    scenery: Sequence[Placed]
    street_lights: Sequence[Lamp]
    condition: Condition
    class_names: Sequence[str]  # The vehicles' classes, in the order of their indexes in the class mask.
    samples: int = SAMPLES

    def world(self) -> World:
        """Its first objects are the actors."""
        compile_kernels()
        vehicles, lighting = [actor.placed for actor in self.actors], weather.lighting(self.condition)
        if self.condition.lamps:
            beams = [lamp for vehicle in vehicles for lamp in weather.headlights(vehicle)]
            lighting = replace(lighting, lamps=[*self.street_lights, *beams])
        return World([*vehicles, *self.scenery], lighting)

    def instances(self, sight: Sight) -> NDArray[np.uint16]:
        return np.where(sight.objects < len(self.actors), sight.objects + 1, 0).astype(np.uint16)


def take(shot: Shot, random: np.random.Generator, empty: Backdrop | None = None) -> Frame:
    """Render a shot. `random` decides only its rain and sensor noise."""
    world = shot.world()
    sight = look(world, shot.camera)
    instances = shot.instances(sight)
    light, distance = render(world, shot.camera, sight, len(shot.actors), shot.samples, empty)
    of_material = np.array([BACKGROUND.index(material.class_name) for material in world.materials])
    actors = np.array(
        [0, *(len(BACKGROUND) + shot.class_names.index(actor.class_name) for actor in shot.actors)]
    )
    classes = np.where(
        instances, actors[instances], np.where(sight.objects == NOTHING, 0, of_material[sight.materials])
    )
    image = weather.expose(light, distance, shot.condition, random)
    return Frame(image, classes.astype(np.uint8), instances, labels_of(shot, instances))


def labels_of(shot: Shot, instances: NDArray) -> list[Label]:
    return [_label(shot, number, instances) for number in np.unique(instances).tolist() if number]


def _label(shot: Shot, instance: int, instances: NDArray) -> Label:
    camera, actor = shot.camera, shot.actors[instance - 1]
    rows, columns = np.nonzero(instances == instance)
    points = transformed(actor.placed.mesh.corners, actor.placed.matrix)
    alone = look(
        World([actor.placed], weather.lighting(shot.condition)), camera, camera.window(points, margin=1)
    )
    whole = camera.box(points)
    inside = camera.clip(whole)
    left, top, right, bottom = inside.round(2).tolist()
    centre = transformed(actor.placed.mesh.bounds.mean(axis=0), actor.placed.matrix)
    return Label(
        class_name=actor.class_name,
        box=(int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1),
        whole_box=(left, top, right, bottom),
        track=actor.track,
        instance=instance,
        pixels=len(rows),
        occlusion=round(1 - len(rows) / int(np.count_nonzero(alone.objects == 0)), 4),
        truncation=round(float(1 - np.prod(inside[2:] - inside[:2]) / np.prod(whole[2:] - whole[:2])), 4),
        distance=round(float(np.linalg.norm((centre - camera.position)[:2])), 3),
        speed=None if actor.speed is None else round(actor.speed, 2),
        variant=actor.variant,
    )
