"""A fitted camera: its file, and the translator that applies it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
import xxhash

from simgap.errors import InputError
from simgap.images import effects, light
from simgap.images.effects import Effects
from simgap.images.files import Rgb
from simgap.io.documents import read_toml
from simgap.runtime import digest, file_digest
from simgap.runtime.output import complete_stopped_write
from simgap.translate.training_frames import TRAINING_FRAMES, TrainingFrames, read_training_frames
from simgap.translate.translator import Origin, Translator

CAMERA = "camera.toml"
_HEADER = """\
# A camera fitted by simgap. Decode sRGB to linear light L, where white is 1, and apply the lines of one
# table from the top down. Clip and encode as sRGB before `jpeg`. An effect that is left out changes nothing.
"""
_FORMULAS = {
    "haze": f"L += haze * ({effects.VEIL} - L)",
    "blur": "a Gaussian's standard deviation, in pixels",
    "bloom": "L += bloom * max(L - 0.7, 0), blurred by 0.6%, 2% and 6% of the height and averaged",
    "vignette": "L *= 1 - vignette * r^2, where r is 0 in the middle and 1 in a corner",
    "exposure": "L *= 2^exposure",
    "noise": "L += noise * sqrt(0.99 * L + 0.01) * N(0, 1), for each pixel and channel",
    "colour": "gains of red, green and blue",
    "saturation": "L = Y + saturation * (L - Y), where Y is the Rec. 709 luminance",
    "contrast": f"L = {effects.MID_GREY} * (L / {effects.MID_GREY})^contrast, for each channel",
    "jpeg": "libjpeg's quality, with 4:2:0 chroma",
}


class Camera(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `camera.toml`. `effects` serves the scenes that have none of their own."""

    format_version: Literal[1] = 1
    # None in a file that was written by hand, which has no training frames.
    fit_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None
    effects: Effects
    scenes: dict[str, Effects] = {}


def settings(camera: Effects) -> dict[str, object]:
    """Those that change something, in the order in which they apply."""
    return {
        name: value
        for name, value in msgspec.structs.asdict(camera).items()
        if value != getattr(Effects(), name)
    }


def _table(title: str, camera: Effects) -> str:
    lines = (
        f"{f'{name} = {json.dumps(value)}':<26}  # {_FORMULAS[name]}\n"
        for name, value in settings(camera).items()
    )
    return f"\n[{title}]\n{''.join(lines)}"


def _quoted(text: str) -> str:
    return msgspec.toml.encode({"text": text}).decode().removeprefix("text = ").rstrip()


def as_toml(camera: Camera, height: int) -> str:
    """It is laid out here, since each line carries its formula as a comment."""
    scenes = (_table(f"scenes.{_quoted(name)}", one) for name, one in camera.scenes.items())
    seconds = "" if camera.fit_seconds is None else f"fit_seconds = {camera.fit_seconds}\n"
    return (
        f"{_HEADER}# Pixels are those of the simulated frames, {height} high.\n"
        f"format_version = {camera.format_version}\n{seconds}"
        f"{_table('effects', camera.effects)}{''.join(scenes)}"
    )


def read_camera(path: Path) -> Camera:
    return read_toml(path, Camera, "See docs/translation.md for its keys.")


def develop(camera: Effects, frame: Rgb) -> Rgb:
    """Seeded from its pixels, a frame gets the same noise alone, in a batch and on a cluster."""
    return camera.apply(frame, seed=xxhash.xxh3_64_intdigest(np.ascontiguousarray(frame).data))


def open_camera(path: Path) -> Translator:
    # A camera must never be read with the record of another's frames.
    complete_stopped_write(path.parent)
    camera, training_frames = read_camera(path), TrainingFrames()
    if camera.fit_seconds is not None:
        if not path.with_name(TRAINING_FRAMES).is_file():
            problem = f"the record of the frames that it was fitted to, {TRAINING_FRAMES}, is not beside it"
            raise InputError(problem, "Copy that too, or remove the line with fit_seconds.", path)
        training_frames = read_training_frames(path.parent)
    return camera_translator(path.parent.name if path.name == CAMERA else path.stem, camera, training_frames)


def camera_translator(name: str, camera: Camera, training_frames: TrainingFrames) -> Translator:
    code = [file_digest(module.__file__ or "") for module in (effects, light)]

    def translator(own: Effects, scenes: dict[str, Effects]) -> Translator:
        fingerprint = digest(msgspec.json.encode([own, scenes]).decode(), code)
        return Translator(
            name,
            lambda: fingerprint,
            lambda: lambda frame: develop(own, frame),
            origin=Origin(kind="camera", seconds=camera.fit_seconds),
            training_frames=training_frames,
            scenes={scene: translator(one, {}) for scene, one in scenes.items()},
        )

    return translator(camera.effects, camera.scenes)


def effect_texts(camera: Effects) -> list[str]:
    """As `--effect` takes them."""
    return [
        f"{name}={','.join(map(str, np.ravel(np.array(value))))}" for name, value in settings(camera).items()
    ]


def parse_effects(texts: Sequence[str]) -> Effects:
    """From texts such as `noise=0.04` and `colour=1.1,1,0.9`.

    >>> effect_texts(parse_effects(["jpeg=60", "colour=1.1,1,0.9"]))
    ['colour=1.1,1.0,0.9', 'jpeg=60']
    """
    given: dict[str, object] = {}
    for name, _, value in (text.replace(" ", "").partition("=") for text in texts):
        if name in given:
            raise InputError(f"The effect {name} is given twice", "Keep one of them.")
        given[name] = value.split(",") if "," in value else value
    try:
        return msgspec.convert(given, Effects, strict=False)
    except msgspec.ValidationError as error:
        remedy = (
            f"Write NAME=VALUE, such as noise=0.04. The effects are {', '.join(Effects.__struct_fields__)}."
        )
        raise InputError(f"An effect is wrong ({error})", remedy) from error


def effects_translator(own: Effects, scenes: Sequence[str] = ()) -> Translator:
    """It applies the effects to these scenes and leaves the others, or else applies them to all."""
    camera = Camera(effects=Effects(), scenes=dict.fromkeys(scenes, own)) if scenes else Camera(effects=own)
    return camera_translator(" ".join(effect_texts(own)) or "no effect", camera, TrainingFrames())
