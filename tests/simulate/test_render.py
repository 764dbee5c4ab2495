"""The ray tracer against brute force, closed forms and Mitsuba."""

import cv2
import mitsuba_scene
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from simgap.simulate.frames import take
from simgap.simulate.render.camera import Pinhole, extrinsics, intrinsics
from simgap.simulate.render.mesh import Material, Placed, flat, pose, transformed
from simgap.simulate.render.picture import develop, look, render
from simgap.simulate.render.world import Lamp, Lighting, World
from simgap.simulate.scenery import level
from simgap.simulate.shapes import box

DARK = np.zeros((8, 8, 3), np.float32)
FROM_ABOVE = Pinhole(intrinsics(64, 64, 90) @ extrinsics((0, 0, 32), (0, 0, 0)), 64, 64)  # A pixel a metre.


def lit(world, camera=FROM_ABOVE, subjects=0, samples=8):
    return render(world, camera, look(world, camera), subjects, samples)[0]


def floor(colour=0.5):
    return Placed(level((-99, -99, 99, 99), 0, Material((colour,) * 3)))


@given(st.integers(0, 10_000), st.integers(1, 200), st.integers(1, 12))
def test_the_tree_finds_what_testing_every_triangle_finds(seed, triangles, copies):
    random = np.random.default_rng(seed)
    mesh = flat(random.normal(0, 2, (triangles, 1, 3)) + random.normal(0, 1, (triangles, 3, 3)), Material())
    poses = [
        pose(random.normal(0, 2, 3), random.uniform(0, 7), random.uniform(0.5, 2, 3)) for _ in range(copies)
    ]
    camera = Pinhole(intrinsics(6, 6, 40) @ extrinsics((9, 7, 5), (0, 0, 0)), 6, 6)
    sight = look(World([Placed(mesh, matrix) for matrix in poses], Lighting(DARK)), camera)

    corners = np.concatenate([transformed(mesh.corners, matrix) for matrix in poses])
    for y, x in np.ndindex(6, 6):
        ray = np.linalg.solve(camera.projection[:, :3], [x + 0.5, y + 0.5, 1])
        back = np.broadcast_to(-ray / np.linalg.norm(ray), (len(corners), 3))
        sides = np.stack([corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], back], axis=-1)
        u, v, distance = np.linalg.solve(sides, (camera.position - corners[:, 0])[..., None])[..., 0].T
        distance = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (distance > 0), distance, 1e6)
        assert sight.distances[y, x] == pytest.approx(distance.min(), rel=1e-3)
        assert sight.objects[y, x] == (distance.argmin() // triangles if distance.min() < 1e6 else -1)


def test_thousands_of_identical_triangles_still_make_a_tree():
    mesh = flat(np.tile([[(-9.0, -9, 2), (9, -9, 2), (0, 9, 2)]], (5000, 1, 1)), Material())
    assert look(World([Placed(mesh)], Lighting(DARK)), FROM_ABOVE).distances[32, 32] == pytest.approx(
        30, abs=0.01
    )


def test_sun_and_sky_follow_lamberts_law():
    lighting = Lighting(DARK + 0.4, (0.6, 0, 0.8), (2, 2, 2))
    assert lit(World([floor()], lighting)) == pytest.approx(0.5 * 0.4 + 0.5 * 2 * 0.8 / np.pi, rel=0.01)


def test_many_faint_lamps_add_up_to_the_inverse_square_law():
    places = np.random.default_rng(0).uniform((-20, -20, 15), (20, 20, 25), (30, 3))
    lamps = [Lamp(tuple(place), (0, 0, -1), (20, 20, 20), 85, 89) for place in places]
    y, x = np.mgrid[31.5:-32:-1, -31.5:32]
    expected = sum(20 * z / ((x - a) ** 2 + (y - b) ** 2 + z**2) ** 1.5 for a, b, z in places) * 0.5 / np.pi
    light = lit(World([floor()], Lighting(DARK, lamps=lamps)))[..., 1]
    assert light[8:-8, 8:-8] == pytest.approx(expected[8:-8, 8:-8], rel=0.05)


def test_a_shadow_falls_where_geometry_puts_it():
    roof = Placed(level((-4, -4, 4, 4), 12, Material()))
    light = lit(World([roof, floor()], Lighting(DARK, (0.8, 0, 0.6), (3, 3, 3))))[32, :24, 1]
    assert np.flatnonzero(light < 0.1).tolist() == list(range(32 - 16 - 4, 32 - 16 + 4))


def test_each_object_is_blurred_by_its_own_travel():
    lamp = box((-1, 1), (-3, 3), (0, 0.01), Material((0, 0, 0), glow=(1, 1, 1)))
    objects = [
        Placed(lamp, pose((0, y)), travel=(travel, 0, 0)) for y, travel in ((20, 0), (0, 8), (-20, 20))
    ]
    light = lit(World(objects, Lighting(DARK, glow=1)), subjects=3)[..., 1]
    for row, travel in ((12, 0), (32, 8), (52, 20)):
        assert light[row].sum() == pytest.approx(2, rel=0.1)
        variance = np.average((np.arange(64) - 31.5) ** 2, weights=light[row])
        assert variance == pytest.approx(travel**2 / 12 + 0.25, rel=0.12)


@pytest.mark.parametrize(
    ("name", "samples", "levels"), [("day", 64, 2), ("day-rain", 64, 2), ("night-rain", 256, 4)]
)
def test_the_picture_is_mitsubas(small, name, samples, levels):
    simulator = small("[traffic]\ncount = [3, 3]\n[[buildings]]\nposition = [16, 18]\nsize = [12, 10, 7]")
    shot = simulator.shot(0, name, replace(simulator.scene.condition(name), shutter=0))
    ours = lit(shot.world(), shot.camera, len(shot.actors))
    theirs = mitsuba_scene.render(mitsuba_scene.load(shot.world(), shot.camera), samples)
    # Blocks of pixels average Mitsuba's noise away.
    ours, theirs = (
        develop(cv2.resize(light, (32, 18), interpolation=cv2.INTER_AREA)) for light in (ours, theirs)
    )
    assert np.abs(ours.astype(int) - theirs).mean() < levels


@pytest.mark.parametrize("name", ["day", "day-rain", "night", "night-rain"])
def test_the_default_samples_and_the_reused_backdrop_leave_little_noise(small, name):
    simulator = small("[traffic]\ncount = [5, 5]")
    condition = replace(simulator.scene.condition(name), rain=0)
    converged = take(simulator.shot(0, name, condition)._replace(samples=96), np.random.default_rng(0))
    assert np.abs(simulator.frame(0, name, condition).image.astype(int) - converged.image).mean() < 2
