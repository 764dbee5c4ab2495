"""Lambertenghi and Stocco (2024): does translation close the gap, and does any image metric say so?

    python lambertenghi.py KITTI VIRTUAL_KITTI --model facebook/detr-resnet-50 --out study
    python lambertenghi.py REAL_TUB SIM_TUB --out study \\
        --real-road '#000000-#404040 below 35%' --sim-road '#606060-#d0c0c0 below 40%'

It trains CycleGAN and pix2pix on half of the frames, translates with each at 10%, 50% and 90% of training,
tunes a segmenter, and compares all seven simulations with the real frames that none has learned from.
For tubs it first trains DAVE-2. Every step resumes. Further options go to `simgap compare`.
"""

import argparse
import sys
from pathlib import Path

import simgap
from simgap.cli import main as run
from simgap.core.options import parse_classes
from simgap.data.masks import find_masks
from simgap.data.reading import read_labels
from simgap.realism.segmenter_training import train_segmenter
from simgap.realism.segments import segment_targets
from simgap.runtime.training import Schedule
from simgap.translate import Settings, train_cyclegan, train_pix2pix, translate
from simgap.translate.training_frames import TRAIN, split_sides

VEHICLES = "vehicle=car,van,truck,bus"


def parse(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("real", type=Path)
    parser.add_argument("sim", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", help="the model under test; for tubs, by default a new DAVE-2")
    parser.add_argument("--real-road", help="for tubs without masks: the road's colours in the real frames")
    parser.add_argument("--sim-road", help="and in the simulated ones")
    parser.add_argument("--epochs", type=int, help="of each network")
    parser.add_argument("--minutes", type=float, help="for each GAN")
    parser.add_argument("--base", default="facebook/dinov2-small", help="the segmenter to tune")
    return parser.parse_known_args(arguments)


def main(arguments=None):
    given, more = parse(arguments)
    out, real, sim = given.out, read_labels(given.real), read_labels(given.sim)
    steering = real.task == "steering"
    if steering and not all(
        find_masks(one) or rule for one, rule in [(real, given.real_road), (sim, given.sim_road)]
    ):
        sys.exit("Tubs have no masks. Give --real-road and --sim-road.")
    if not steering and not given.model:
        sys.exit("Name the detector with --model.")
    epochs = {"epochs": given.epochs} if given.epochs else {}
    if not (model := given.model):
        model = out / "dave2"
        if status := run(
            [
                "train",
                "dave2",
                str(given.real),
                "--out",
                str(model),
                *(f"--epochs={n}" for n in epochs.values()),
            ]
        ):
            return status

    # Virtual KITTI's frames are paired with KITTI's. Two tubs are separate drives.
    settings = Settings(minutes=given.minutes, paired=None if steering else True, **epochs)
    train_cyclegan(real, sim, out / "cyclegan", settings)
    candidates = translate(sim, out / "cyclegan", out / "translated")
    # KITTI tracking comes without masks, so there pix2pix learns from the pairs.
    train_pix2pix(real, sim, out / "pix2pix", settings, masks=steering, road_colours=given.real_road)
    candidates += translate(sim, out / "pix2pix", out / "translated", road_colours=given.sim_road)

    # The segmenter of TSS and OC-TSS learns from the same half as the translators.
    parts = split_sides(real, sim, paired=settings.paired)
    halves = [one.take((part == TRAIN).nonzero()[0]) for one, part in zip((real, sim), parts, strict=True)]
    rules = {real.name: given.real_road, "sim": given.sim_road}
    classes = parse_classes("road" if steering else VEHICLES)
    targets = segment_targets(halves, classes, [f"{name}={rule}" for name, rule in rules.items() if rule])
    schedule = Schedule(batch=4, **{"epochs": 60} | epochs)
    key = next(iter(classes))
    train_segmenter(
        targets.examples, out / "segmenter", schedule, classes=targets.classes, key=key, base=given.base
    )

    command = ["compare", given.real, given.sim, *(one.folder for one in candidates), "--model", model]
    command += ["--with", "images,attention", "--segmenter", out / "segmenter", "--out", out / "report"]
    if steering:
        for name, rule in [("real", given.real_road), ("sim", given.sim_road)]:
            command += ["--road-colours", f"{name}={rule}"] if rule else []
    else:
        command += ["--classes", VEHICLES, "--paired", "--real-labels"]
    return run([*map(str, command), *more])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except simgap.InputError as error:
        sys.exit(f"Error: {error}")
