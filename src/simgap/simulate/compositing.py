"""Rendered vehicles in a photo, in place of the real ones.

A vehicle takes only statistics from its original: its tone curve, its colour cast and how sharp it is.
The camera is at the origin and looks along y.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from simgap.images import effects
from simgap.images.files import Rgb
from simgap.images.light import LUMINANCE, Light, to_image, to_light
from simgap.simulate import weather
from simgap.simulate.frames import BACKGROUND, Frame, IgnoreRegion, Shot, labels_of
from simgap.simulate.render.camera import Pinhole
from simgap.simulate.render.mesh import Material, Placed, flat, pose
from simgap.simulate.render.picture import develop, look, render, undevelop
from simgap.simulate.render.world import Lighting, World, sky_directions

Mask = NDArray[np.bool_]
Window = tuple[slice, slice]
# Each pixel is rendered as this many each way, so that a vehicle's outline covers parts of pixels.
SUPERSAMPLING = 2
# An original is erased this many pixels beyond its box, since labels are drawn tightly.
ERASE_MARGIN = 2
TEXTURE = 4  # Detail finer than a blur of this many pixels counts as texture.
SKY_SIZE = 128
# The quantiles of brightness at which a vehicle is made to agree with its original.
QUANTILES = (0.03, 0.25, 0.5, 0.75, 0.97)
BLURS = (0, 0.4, 0.5, 0.65, 0.85, 1.1, 1.5, 2, 3)
# The share of the light that a vehicle keeps from the ground under it.
SHADE = 0.9
MIN_PIXELS = 12
_GROUND = 30 * np.array([[(-1, -1, 0), (1, -1, 0), (1, 1, 0)], [(-1, -1, 0), (1, 1, 0), (-1, 1, 0)]], float)


def composite(
    shot: Shot,
    photo: Rgb,
    originals: Sequence[NDArray],
    others: Sequence[NDArray],
    regions: tuple[IgnoreRegion, ...],
) -> Frame:
    """`originals` are the actors' boxes in the photo.

    `others` are the box and depth of each object that is not cloned. It stays in front of farther vehicles.
    `regions` are all that stays of the photo's labelled objects.
    """
    camera, actors = shot.camera, [actor.placed for actor in shot.actors]
    instances, image = np.zeros(photo.shape[:2], np.uint16), photo
    if actors:
        lighting = _lighting(shot, photo)
        world = World(actors, lighting)
        sight = look(world, camera)
        erased = [_original(camera, *both) for both in zip(actors, originals, strict=True)]
        kept = _in_front(photo, others, actors, erased)
        instances = np.where(sight.objects >= 0, sight.objects + 1, 0).astype(np.uint16) * ~kept
        layer, cover = _vehicles(world, camera, photo, instances)
        background = to_light(_erase(photo, np.any(erased, axis=0) & ~kept, regions))
        for actor, original in zip(actors, erased, strict=True):
            _shade_under(camera, actor, original, background)
        image = np.where(kept[..., None], photo, _blend(layer, cover, background, photo, instances > 0))
    of_actor = [len(BACKGROUND) + shot.class_names.index(actor.class_name) for actor in shot.actors]
    classes = np.array([BACKGROUND.index("other"), *of_actor], np.uint8)[instances]
    return Frame(image, classes, instances, labels_of(shot, instances), regions)


def _lighting(shot: Shot, photo: Rgb) -> Lighting:
    """The photo, mirrored all the way round, is what the vehicles reflect. Its brightest top is the sky."""
    camera, directions = shot.camera, sky_directions(SKY_SIZE)
    light = undevelop(cv2.GaussianBlur(photo[::4, ::4], (0, 0), 1)).astype(np.float32)
    heading = np.arctan2(directions[..., 0], directions[..., 1])
    rise = np.abs(directions[..., 2]) / np.maximum(np.hypot(directions[..., 0], directions[..., 1]), 1e-3)
    ahead = np.dstack([np.zeros_like(rise), np.ones_like(rise), rise])
    rows = camera.project(camera.position + ahead)[..., 1] / 4
    columns = (0.5 + heading * 2 / np.pi) * light.shape[1]
    maps = columns.astype(np.float32), rows.clip(0).astype(np.float32)
    around = cv2.remap(light, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    overhead = np.quantile(light[: len(light) // 4 + 1], 0.9, axis=(0, 1)).clip(0.3, 1.5)
    above = np.clip(rise / 0.25 - 1, 0, 1)[..., None]
    sky = (around + above * (overhead - around)).astype(np.float32)
    return replace(weather.lighting(shot.condition), sky=sky)


def _window(box: NDArray, shape: Sequence[int], margin: int = 0) -> Window:
    left, top, right, bottom = np.clip(box + margin * np.array([-1, -1, 1, 1]), 0, [shape[1], shape[0]] * 2)
    return slice(int(top), int(np.ceil(bottom))), slice(int(left), int(np.ceil(right)))


def _original(camera: Pinhole, vehicle: Placed, box: NDArray) -> Mask:
    """Where the real vehicle can be: in its 2D box, and in the outline of its 3D box."""
    shape = camera.height, camera.width
    outline, found = np.zeros(shape, np.uint8), np.zeros(shape, bool)
    corners = cv2.convexHull(camera.project(vehicle.outline).round().astype(np.int32))
    cv2.fillConvexPoly(outline, corners, 1)
    # A 3D box is fitted to a laser scan, and can be some pixels off in the photo.
    reach = ERASE_MARGIN + round(0.04 * (box[3] - box[1]))
    window = _window(box, shape, ERASE_MARGIN)
    found[window] = cv2.dilate(outline, np.ones((2 * reach + 1,) * 2, np.uint8))[window]
    return found


def _in_front(photo: Rgb, others: Sequence[NDArray], actors: list[Placed], erased: list[Mask]) -> Mask:
    """The objects that hide part of a vehicle, cut out of their boxes by GrabCut (Rother et al., 2004)."""
    kept = np.zeros(photo.shape[:2], bool)
    for other in others:
        inner, outer = (_window(other[:4], photo.shape, margin) for margin in (0, 10))
        overlapped = [one for one, mask in zip(actors, erased, strict=True) if mask[inner].any()]
        nearest = min((one.matrix[1, 3] for one in overlapped), default=-np.inf)
        guess = np.full(photo.shape[:2], cv2.GC_BGD, np.uint8)
        guess[inner] = cv2.GC_PR_FGD
        guess = guess[outer].copy()
        if other[4] < nearest and min(np.count_nonzero(guess), np.count_nonzero(guess == 0)) >= MIN_PIXELS:
            cv2.setRNGSeed(0)
            models = np.zeros((1, 65)), np.zeros((1, 65))
            cv2.grabCut(photo[outer].copy(), guess, (0, 0, 0, 0), *models, 2, cv2.GC_INIT_WITH_MASK)
            kept[outer] |= guess == cv2.GC_PR_FGD
    return kept


def _erase(photo: Rgb, mask: Mask, regions: Sequence[IgnoreRegion]) -> Rgb:
    """Fill the mask with the colours around it (Telea, 2004), and with their texture mirrored at its edge.

    No texture comes from the regions, or their objects would appear twice.
    """
    filled = np.asarray(cv2.inpaint(photo, mask.astype(np.uint8), 3, cv2.INPAINT_TELEA), np.float32)
    smooth = cv2.GaussianBlur(filled, (0, 0), TEXTURE)
    texture = filled - smooth
    for region in regions:
        texture[_window(np.array(region.box), mask.shape, 2 * TEXTURE)] = 0
    nearest = ndimage.distance_transform_edt(mask, return_distances=False, return_indices=True)[:, mask]
    rows, columns = np.clip(2 * nearest.T - np.argwhere(mask), 0, np.subtract(mask.shape, 1)).T
    filled[mask] = smooth[mask] + texture[rows, columns]
    return np.asarray(filled.clip(0, 255).round(), np.uint8)


def _shade_under(camera: Pinhole, vehicle: Placed, original: Mask, background: Light) -> None:
    """The real shadow stays in the photo, but the part of it under the vehicle was erased."""
    corners = vehicle.outline
    footprint = camera.project(corners[corners[:, 2] < corners[:, 2].mean()]).round().astype(np.int32)
    shade = cv2.fillConvexPoly(np.zeros(original.shape, np.uint8), cv2.convexHull(footprint), 1) * original
    softness = np.clip(0.015 * np.sqrt(original.sum()), 0.5, 4)
    background *= 1 - SHADE * effects.blur(shade.astype(np.float32), softness)[..., None]


def _zoomed(camera: Pinhole, window: Window) -> Pinhole:
    rows, columns = window
    crop = np.array([[1, 0, -columns.start], [0, 1, -rows.start], [0, 0, 1 / SUPERSAMPLING]])
    size = (SUPERSAMPLING * (side.stop - side.start) for side in (columns, rows))
    return Pinhole(SUPERSAMPLING * crop @ camera.projection, *size)


def _vehicles(world: World, camera: Pinhole, photo: Rgb, instances: NDArray) -> tuple[Light, NDArray]:
    """Their light times the share of each pixel that they cover, and that share."""
    layer, cover = np.zeros(photo.shape, np.float32), np.zeros(photo.shape[:2], np.float32)
    height, width = photo.shape[:2]
    road = undevelop(np.median(photo[-height // 8 :, width // 3 : -width // 3], axis=(0, 1))).clip(0, 0.5)
    ground = flat(_GROUND, Material(tuple(road.tolist())))
    for instance in np.setdiff1d(instances, 0).tolist():
        vehicle, own = world.objects[instance - 1], instances == instance
        left, top, across, down = cv2.boundingRect(own.astype(np.uint8))
        window = _window(np.array([left, top, left + across, top + down]), cover.shape, 1)
        view = _zoomed(camera, window)
        alone = World([vehicle, Placed(ground, pose(vehicle.matrix[:3, 3] - (0, 0, 0.01)))], world.lighting)
        # A single sample goes through each pixel's centre, so no ground or sky mixes into the outline.
        rendered = develop(render(alone, view, look(alone, view), subjects=1, samples=1)[0])
        shown = (look(world, view).objects == instance - 1).astype(np.float32)
        if shown.any():
            rendered = _matched(rendered, shown > 0, photo[window][own[window]])
            layer[window] += _shrunk(to_light(rendered) * shown[..., None])
            cover[window] += _shrunk(shown)
    return layer, cover


def _shrunk(fine: NDArray) -> NDArray:
    return cv2.resize(fine, None, fx=1 / SUPERSAMPLING, fy=1 / SUPERSAMPLING, interpolation=cv2.INTER_AREA)


def _matched(rendered: Rgb, shown: Mask, original: NDArray) -> Rgb:
    """With the original's brightness and mean colour, as it may stand in the sun or in the shade."""
    if len(original) < MIN_PIXELS:
        return rendered
    grey, wanted = rendered @ LUMINANCE, original @ LUMINANCE
    curve = (np.r_[0, np.quantile(values, QUANTILES), 255] for values in (grey[shown], wanted))
    toned = np.interp(grey, *curve)[..., None]
    colour = (rendered - grey[..., None]) * np.minimum((toned + 8) / (grey[..., None] + 8), 1.5)
    cast = (original - wanted[:, None]).mean(axis=0) - colour[shown].mean(axis=0)
    return np.asarray(np.clip(toned + colour + cast, 0, 255).round(), np.uint8)


def _sharpness(image: Rgb, mask: Mask) -> float:
    """The share of the squared slopes that a slight blur takes away. It hardly depends on contrast."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    sharp, soft = (
        np.square(np.gradient(one))[:, mask].sum() for one in (grey, cv2.GaussianBlur(grey, (0, 0), 1))
    )
    return float(1 - soft / (sharp + 1e-6))


def _blend(layer: Light, cover: NDArray, background: Light, photo: Rgb, vehicles: Mask) -> Rgb:
    """Over the background, with the least blur at which the vehicles are no sharper than the originals."""
    wanted = _sharpness(photo, vehicles)
    for sigma in BLURS:
        image = to_image(
            effects.blur(layer, sigma) + (1 - effects.blur(cover, sigma))[..., None] * background
        )
        if _sharpness(image, vehicles) <= wanted:
            break
    return image
