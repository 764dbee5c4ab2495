"""simgap simulate"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from simgap.cli.options import Flag, RunFolder, takes

if TYPE_CHECKING:
    from simgap.simulate.folder import Written


@takes("ray")
def simulate(
    scene: str,
    /,
    *,
    out: RunFolder,
    frames: int = 100,
    seed: int = 0,
    condition: Annotated[tuple[str, ...], Parameter(negative=())] = ("day",),
    video: Flag = False,
    boxes: Literal["visible", "whole"] = "visible",
    **options: Any,
) -> None:
    """Render labelled frames of a road scene. A stopped run resumes.

    Parameters
    ----------
    scene
        A TOML file, or crossing or highway; or track, a lap seen from the car with its steering angles.
    frames
        How many to render in each condition.
    seed
        The same seed gives the same frames.
    condition
        day, day-rain, night, night-rain, fog, motion-blur, or one from the scene file. Repeatable.
    video
        Drive the vehicles along their lanes, instead of placing them anew in each frame.
        The track is always video.
    boxes
        Draw each box around the vehicle's visible pixels, or around all of it.
    """
    from simgap.simulate import simulate

    conditions = [name.strip() for names in condition for name in names.split(",")]
    show(
        simulate(
            scene, out, frames=frames, seed=seed, conditions=conditions, video=video, boxes=boxes, **options
        )
    )


def show(written: "Written") -> None:
    frames, vehicles = len(written.records), sum(len(record.labels) for record in written.records)
    print(f"{written.folder} holds {frames:,} frames{f' with {vehicles:,} vehicles' if vehicles else ''}.")
    if written.rendered:
        each = written.seconds / written.rendered
        print(f"Rendered {written.rendered:,} in {written.seconds:.0f} s, {each:.2f} s a frame.")
    if kept := frames - written.rendered:
        print(f"{kept:,} were there from an earlier run.")
    for note in written.notes:
        print(note)
