"""A simulator's world as a Mitsuba 3 scene: the reference for our ray tracer."""

import math

import cv2
import drjit as dr
import mitsuba as mi
import numpy as np

from simgap.images.light import to_light
from simgap.simulate.render.mesh import face_normals
from simgap.simulate.render.world import refractive_index

mi.set_variant("scalar_rgb")
Transform = mi.ScalarTransform4f


def load(world, camera, integrator=None):
    """The same triangles, materials, lights and camera. The camera must be centred, with square pixels."""
    lighting = world.lighting
    scene = {"type": "scene", "sensor": _sensor(camera), "sky": _sky(lighting.sky)}
    scene["integrator"] = integrator or {"type": "path", "max_depth": 6}
    if any(lighting.sun):
        direction = [-part for part in lighting.sun_direction]
        scene["sun"] = {"type": "directional", "direction": direction, "irradiance": _rgb(lighting.sun)}
    for number, lamp in enumerate(lighting.lamps):
        scene[f"lamp{number}"] = {
            "type": "spot",
            "to_world": Transform().look_at(
                lamp.position, np.add(lamp.position, lamp.direction), [0.6, 0.5, 0.4]
            ),
            "intensity": _rgb(lamp.intensity),
            "beam_width": lamp.beam,
            "cutoff_angle": lamp.cutoff,
        }
    for number, one in enumerate(world.objects):
        mesh = one.mesh.moved(one.matrix)
        for index, material in enumerate(mesh.materials):
            if (chosen := mesh.material == index).any():
                parts = mesh.corners[chosen], mesh.normals[chosen], mesh.uv[chosen]
                scene[f"part{number}_{index}"] = _shape(
                    *parts, lighting.weathered(material), one.paint, camera
                )
    return mi.load_dict(scene)


def render(scene, samples, seed=0):
    return np.array(mi.render(scene, spp=samples, seed=seed))


def _rgb(colour):
    return {"type": "rgb", "value": [float(part) for part in colour]}


def _sensor(camera):
    matrix, rotation, *_ = cv2.decomposeProjectionMatrix(camera.projection)
    return {
        "type": "perspective",
        "fov": math.degrees(2 * math.atan(camera.width / 2 / matrix[0, 0])),
        "far_clip": 1e5,
        "to_world": Transform().look_at(camera.position, camera.position + rotation[2], -rotation[1]),
        "film": {
            "type": "hdrfilm",
            "width": camera.width,
            "height": camera.height,
            "rfilter": {"type": "box"},
        },
    }


def _sky(sky):
    around, down = np.meshgrid((np.arange(1024) + 0.5) / 1024 * 2 * np.pi, np.linspace(0, np.pi, 512))
    # Mitsuba's map has y at its pole, which the rotation below turns to z.
    x, y, z = np.sin(around) * np.sin(down), np.cos(around) * np.sin(down), np.cos(down)
    column, row = ((len(sky) - 1) / 2 * (1 + axis / (1 + np.abs(z))) for axis in (x, y))
    picture = cv2.remap(sky, column.astype(np.float32), row.astype(np.float32), cv2.INTER_LINEAR)
    picture[z < -0.01] = 0  # The ground hides this half, and Mitsuba should waste no samples on it.
    return {"type": "envmap", "bitmap": mi.Bitmap(picture), "to_world": Transform().rotate([1, 0, 0], 90)}


def _shape(corners, normals, uv, material, paint, camera):
    colour = np.array(material.colour) * (paint if material.painted else 1)
    base = _rgb(colour)
    if material.texture is not None:
        picture = mi.Bitmap((to_light(material.texture) * colour).astype(np.float32))
        base = {"type": "bitmap", "bitmap": picture, "raw": True}
    bsdf = {"type": "diffuse", "reflectance": base}
    if material.shine:
        bsdf = {"type": "principled", "base_color": base, "roughness": material.roughness}
        bsdf["eta"] = refractive_index(material)
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict({"type": "twosided", "inner": bsdf})
    if any(material.glow):
        properties["emitter"] = mi.load_dict({"type": "area", "radiance": _rgb(material.glow)})
    # Mitsuba's emitters shine on one side only, so every triangle is turned toward the camera.
    away = (face_normals(corners) * (camera.position - corners[:, 0])).sum(axis=1) < 0
    corners, normals, uv = (
        np.where(away[:, None, None], part[:, ::-1], part) for part in (corners, normals, uv)
    )
    normals = normals * np.sign((normals * face_normals(corners)[:, None]).sum(axis=2, keepdims=True) + 1e-20)
    mesh = mi.Mesh("part", 3 * len(corners), len(corners), properties, True, True)
    buffers = mi.traverse(mesh)
    for name, values in (
        ("vertex_positions", corners),
        ("vertex_texcoords", uv),
        ("vertex_normals", normals),
    ):
        buffers[name] = dr.scalar.ArrayXf(values.astype(np.float32).ravel())
    buffers["faces"] = dr.scalar.ArrayXu(np.arange(3 * len(corners), dtype=np.uint32))
    buffers.update()
    # Setting the positions made Mitsuba recompute the normals.
    buffers["vertex_normals"] = dr.scalar.ArrayXf(normals.astype(np.float32).ravel())
    buffers.update()
    return mesh
