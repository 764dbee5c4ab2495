"""A simulated frame for each real one, from KITTI's 3D boxes and calibration (after Gaidon et al., 2016)."""

import zlib
from collections import Counter
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from simgap.core.dataset import CORNERS, SOLID, Dataset
from simgap.data.outside import check_apart
from simgap.data.reading import read_labels
from simgap.errors import InputError, some
from simgap.images.files import read_rgb, read_size
from simgap.io.text import read_text
from simgap.runtime import cluster, digest, file_digest
from simgap.simulate.bodies import built_in
from simgap.simulate.compositing import composite
from simgap.simulate.exports import Boxes, Entry
from simgap.simulate.folder import Written, write_frames
from simgap.simulate.frames import Actor, Frame, IgnoreRegion, Shot, take
from simgap.simulate.render.camera import Pinhole
from simgap.simulate.render.mesh import Placed, pose
from simgap.simulate.render.picture import look, undevelop
from simgap.simulate.render.vectors import Vector
from simgap.simulate.scene import CONDITIONS, Condition, find_condition
from simgap.simulate.street import street
from simgap.simulate.styles import VehicleClass

Background = Literal["street", "real"]
BODIES: dict[str, VehicleClass] = {"car": "car", "van": "van", "truck": "truck", "bus": "bus", "tram": "bus"}
WEATHER = ("day", "day-rain", "fog")  # The others need street lights or speeds, which labels do not give.
# From the simulator's right, forward and up to KITTI's right, down and forward.
TO_KITTI = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
GREY: Vector = (0.3, 0.3, 0.3)
DAYLIGHT = 0.8  # The light that a white vehicle sends back by day, averaged over its sides.


def clone(
    real: str | Path | Dataset,
    out: str | Path,
    *,
    background: Background = "street",
    frames: int | None = None,
    condition: str = "day",
    boxes: Boxes = "visible",
    ray: str | None = None,
) -> Written:
    """Render each labelled frame of `real` again into `out`, under the same sequence and frame ids.

    The vehicles stand in a rendered street, or with `background="real"` in the photo, where the originals
    are erased. `frames` limits the clone to so many, spread over the recording.
    """
    if background not in get_args(Background):
        raise InputError(f"There is no background {background!r}", "Choose street or real.")
    if background == "real" and condition != "day":
        raise InputError("A real background brings its own weather", "Drop --condition.")
    if frames is not None and frames < 1:
        raise InputError("There is nothing to render", "Ask for at least one frame.")
    dataset = real if isinstance(real, Dataset) else read_labels(real)
    # A bus only stands in for a tram, and models see the difference. A photo can keep the real one.
    classes = [name for name, body in BODIES.items() if name == body or background == "street"]
    cloner = _Cloner(
        dataset, classes, find_condition(condition, {name: CONDITIONS[name] for name in WEATHER})
    )
    check_apart(out, dataset)
    chosen = _spread(list(cloner.frames), frames)
    rows = {
        Entry(frame["sequence"], frame["scene"] if dataset.scenes_stated else "", frame["frame"]): index
        for index, frame in cloner.frames.items()
        if index in chosen
    }
    files = {frame[column] for frame in cloner.frames.values() for column in ("image", "calibration")}
    source = digest(sorted(map(file_digest, files)), cloner.vehicles.write_csv())
    settings: dict[str, object] = {"real frames": source, "condition": cloner.condition}
    if background == "real":
        settings["background"] = f"real, {digest(cloner.uncloned.write_csv())}"
    make = cloner.in_photo if background == "real" else cloner.in_street
    with cluster(ray):
        written = write_frames(
            out, list(rows), lambda entry: make(rows[entry]), list(BODIES), settings, boxes
        )
    notes = []
    if left_out := Counter(cloner.uncloned.filter(~pl.col("ignore"), pl.col("index").is_in(chosen))["class"]):
        counts = some((f"{count:,} {name}" for name, count in left_out.most_common()), 12)
        fate = " They stay in the photos, as ignore regions." if background == "real" else ""
        notes.append(f"Not cloned: {counts}.{fate}")
    if background == "real":
        notes.append("Only the vehicles are simulated, so a comparison says nothing about rendered scenery.")
    if len(chosen) < len(cloner.frames):
        notes.append(
            f"These are {len(chosen):,} of the {len(cloner.frames):,} labelled frames. "
            "To compare only those, give simgap compare --allow missing-frames."
        )
    return replace(written, notes=tuple(notes))


def _spread(indexes: list[int], count: int | None) -> set[int]:
    """By van der Corput's sequence, so that a larger count adds to the frames of a smaller one."""
    if count is None or count >= len(indexes):
        return set(indexes)
    bits = len(indexes).bit_length()
    places = (int(f"{step:0{bits}b}"[::-1], 2) * len(indexes) >> bits for step in range(2**bits))
    return {indexes[place] for place in list(dict.fromkeys(places))[:count]}


def read_projection(path: str | Path) -> NDArray:
    """P2 of a KITTI calibration file, moved from pixel centres to pixel edges."""
    for number, line in enumerate(read_text(Path(path)).splitlines(), 1):
        name, *values = line.replace(":", " ").split() or [""]
        if name == "P2":
            try:
                matrix = np.array(values, float).reshape(3, 4)
            except ValueError:
                matrix = np.zeros((3, 4))
            if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:, :3]) < 3:
                raise InputError(
                    "P2 is not a camera's projection", "Give its 12 numbers, row by row.", path, number
                )
            return np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]) @ matrix
    raise InputError("there is no P2 line", "Add the left colour camera's projection.", path)


class _Cloner:
    def __init__(self, real: Dataset, classes: list[str], condition: Condition) -> None:
        frames, self.condition = real.frames.filter("labelled"), condition
        if frames.is_empty() or not set(SOLID) <= set(real.boxes.columns):
            raise InputError(
                "it has no 3D boxes", "Give a folder in KITTI's object or tracking layout.", real.path
            )
        for column, home in (("calibration", "calib"), ("image", "image_2 or image_02")):
            if len(lacking := frames.filter(pl.col(column).is_null())):
                names = lacking.select(pl.concat_str("sequence", "frame", separator=" ").str.strip_chars())
                problem = f"frames {some(names.to_series(), 3)} have no {column}"
                raise InputError(problem, f"Put it in {home}, beside the labels.", real.path)
        self.frames = {frame["index"]: frame for frame in frames.iter_rows(named=True)}
        self.sizes = {index: read_size(frame["image"]) for index, frame in self.frames.items()}
        self.projections = {path: read_projection(path) for path in frames["calibration"].unique()}
        wanted = pl.col("class").is_in(classes) & ~pl.col("ignore")
        solid = pl.all_horizontal(pl.col(SOLID).is_not_null(), pl.col("size_l", "size_w", "size_h") > 0)
        self.vehicles, self.uncloned = real.boxes.filter(wanted & solid), real.boxes.filter(~(wanted & solid))
        if len(real.boxes.filter(wanted)) and self.vehicles.is_empty():
            raise InputError(
                "its vehicles have no 3D boxes", "Fill in their size, place and rotation.", real.path
            )
        # One vehicle keeps one body and one paint, taken from the frame that shows it best.
        area = (pl.col("right") - pl.col("left")) * (pl.col("bottom") - pl.col("top"))
        clear = (1 - pl.col("occlusion").fill_null(0.7)) * (1 - pl.col("truncation").fill_null(0.7))
        rows = self.vehicles.with_row_index("row").with_columns(
            key=pl.concat_str("sequence", pl.coalesce("track", pl.format("row {}", "row")), separator="/"),
            view=area.sqrt() * clear**3,
        )
        self.best = {row["key"]: row for row in rows.sort("view", "row").iter_rows(named=True)}
        self.rows = rows.rows_by_key("index", named=True, include_key=True)
        self.tracked = set(rows.drop_nulls("track")["sequence"])
        self.painted: dict[int, dict[str, Vector]] = {}

    def _actors(self, index: int) -> list[Actor]:
        rows = self.rows.get(index, [])
        return [self._actor(row, self.paints(self.best[row["key"]]["index"])[row["key"]]) for row in rows]

    def in_photo(self, index: int) -> Frame:
        originals = [np.array([row[name] for name in CORNERS]) for row in self.rows.get(index, [])]
        rest = self.uncloned.filter(index=index)
        others = rest.filter(~pl.col("ignore")).select(*CORNERS, "z").drop_nulls().to_numpy()
        shot, photo = self._shot(index, self._actors(index), []), read_rgb(self.frames[index]["image"])
        # Real pixels must never count as simulated objects, since they would agree by construction.
        regions = tuple(IgnoreRegion(row[0], row[1:]) for row in rest.select("class", *CORNERS).rows())
        return composite(shot, photo, originals, list(others), regions)

    def in_street(self, index: int) -> Frame:
        frame, actors = self.frames[index], self._actors(index)
        # A drive keeps one street throughout. Unrelated frames get one each.
        drive = frame["sequence"] in self.tracked
        sides = (
            self.vehicles.filter(sequence=frame["sequence"]) if drive else self.vehicles.filter(index=index)
        )
        left, right = np.quantile([0, *sides["x"]], [0.03, 0.97] if drive else [0, 1])
        span = float(np.clip(left - 1, -30, -5)), float(np.clip(right + 1, 3, 30))
        scenery = street(
            [actor.placed for actor in actors], span, _seed(frame["sequence" if drive else "frame"])
        )
        return take(self._shot(index, actors, scenery), np.random.default_rng(index))

    def _shot(self, index: int, actors: list[Actor], scenery: list[Placed]) -> Shot:
        frame = self.frames[index]
        camera = Pinhole(self.projections[frame["calibration"]] @ TO_KITTI, *self.sizes[index])
        return Shot(camera, actors, scenery, [], self.condition, list(BODIES))

    def _actor(self, row: dict[str, Any], paint: Vector) -> Actor:
        def size(of: dict[str, Any]) -> NDArray:
            return np.array([of["size_l"], of["size_w"], of["size_h"]])

        best = self.best[row["key"]]
        alike = sorted(
            built_in(BODIES[best["class"]]), key=lambda one: np.abs(np.log(one.mesh.size / size(best))).sum()
        )
        body = alike[_seed(row["key"]) % max(1, len(alike) // 4)]
        matrix = pose((row["x"], row["z"], -row["y"]), -row["yaw"], size(row) / body.mesh.size)
        return Actor(Placed(body.mesh, matrix, paint), row["class"], row["track"] or "", body.name)

    def paints(self, index: int) -> dict[str, Vector]:
        if index not in self.painted:
            self.painted[index] = self._paints(index)
        return self.painted[index]

    def _paints(self, index: int) -> dict[str, Vector]:
        """Each vehicle's median colour in the photo, over the pixels where its clone shows paint."""
        rows = self.rows[index]
        shot = self._shot(index, [self._actor(row, GREY) for row in rows], [])
        world, photo = shot.world(), read_rgb(self.frames[index]["image"])
        sight = look(world, shot.camera)
        owners = shot.instances(sight) * np.array([one.painted for one in world.materials])[sight.materials]
        paints = {}
        for instance, row in enumerate(rows, 1):
            pixels = photo[owners == instance]
            paint = undevelop(np.median(pixels, axis=0)) / DAYLIGHT if len(pixels) else np.array(GREY)
            red, green, blue = (paint / max(1, paint.max() / 0.85)).tolist()
            paints[row["key"]] = red, green, blue
        return paints


def _seed(name: str) -> int:
    return zlib.crc32(name.encode())
