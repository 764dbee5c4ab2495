"""From a scene to a labelled data set."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from simgap.errors import InputError
from simgap.runtime import Resident, cluster, digest, file_digest
from simgap.simulate.exports import Boxes, Entry
from simgap.simulate.folder import Written, write_frames
from simgap.simulate.laps import simulate_track
from simgap.simulate.mesh_files import files_read
from simgap.simulate.scene import TRACK, Scene, read_scene
from simgap.simulate.simulator import Simulator


def simulate(
    scene: str | Path | Scene,
    out: str | Path,
    *,
    frames: int = 100,
    seed: int = 0,
    conditions: Sequence[str] = ("day",),
    video: bool = False,
    boxes: Boxes = "visible",
    ray: str | None = None,
) -> Written:
    """Render `frames` frames in each condition into `out`, which `simgap.read` can then read.

    `scene` is a TOML file, the name of a built-in scene, or a `Scene`. Frames that `out` holds from an
    earlier call with the same settings are kept, so a stopped run resumes and a longer one adds to it.
    """
    if frames < 1 or not conditions:
        raise InputError("There is nothing to render", "Ask for at least one frame and one condition.")
    if scene == TRACK and boxes != "visible":
        raise InputError("The track has no vehicles, and so no boxes", "Drop --boxes.")
    names = list(dict.fromkeys([conditions] if isinstance(conditions, str) else conditions))
    with cluster(ray):
        if scene == TRACK:
            return simulate_track(out, frames, seed, names)
        scene = scene if isinstance(scene, Scene) else read_scene(scene)
        for name in names:
            scene.condition(name)
        simulator = Resident(partial(Simulator, scene, seed=seed, video=video))
        return write_frames(
            out,
            [Entry(name, name, f"{number:06d}") for name in names for number in range(frames)],
            lambda entry: simulator().frame(int(entry.frame), entry.scene),
            simulator().class_names,
            {
                "scene": scene,
                "seed": seed,
                "video": video,
                "meshes and pictures": own_files(scene),
                "projection": simulator().camera.projection.round(6).tolist(),
            },
            boxes,
        )


def own_files(scene: Scene) -> str:
    """One hash of the meshes and pictures that it names."""
    paths = [path for entry in (*scene.vehicles, *scene.structures) for path in files_read(entry)]
    return digest([file_digest(path) for path in paths + ([scene.ground.picture] if scene.ground else [])])
