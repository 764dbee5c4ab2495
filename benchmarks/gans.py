"""A training step and a translation of each GAN, against plain float32 PyTorch with the same networks.

    python benchmarks/gans.py [small] [published]

Both sides have the same weights, frames and threads, and take turns. On the CPU.

Convolutions take three fifths of a small network's step, and bfloat16 at best halves those.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import plain_gans
import torch
from race import HEADER, row

from simgap.runtime.training_folder import TrainingFolder
from simgap.translate import open_translator
from simgap.translate.checkpoints import Config, checkpoint_name
from simgap.translate.learners import CycleGan, Pix2Pix
from simgap.translate.presets import PRESETS

# Height and width. The frames to translate are of KITTI's size, made a multiple of what each network needs.
CROPS = {"small": (120, 160), "published": (256, 256)}
NAMES = {"cyclegan": "CycleGAN", "pix2pix": "pix2pix"}
FRAMES = {("pix2pix", "published"): (512, 1280)}


def frame(height, width, seed=0):
    return cv2.resize(np.random.default_rng(seed).integers(0, 256, (24, 32, 3), np.uint8), (width, height))


def race(work, plain, ours, rounds, clock):
    times = [], []
    for _ in range(rounds + 1):
        for function, taken in zip((plain, ours), times, strict=True):
            start = clock()
            function()
            taken.append(clock() - start)
    row(work, median(times[1][1:]), "plain PyTorch, float32", median(times[0][1:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("presets", nargs="*", default=list(CROPS))
    parser.add_argument("--kinds", nargs="+", default=["cyclegan", "pix2pix"])
    parser.add_argument("--rounds", type=int, default=3, help="ten times as many for the small preset")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with one thread")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    print(HEADER)
    for preset in options.presets:
        rounds = options.rounds * (10 if preset == "small" else 1)
        for kind in options.kinds:
            name, (real, sim) = f"{NAMES[kind]}, {preset}", (frame(*CROPS[preset], seed) for seed in (1, 2))
            config, make = Config(kind=kind, preset=preset), CycleGan if kind == "cyclegan" else Pix2Pix
            learner = make(config, PRESETS[kind, preset], [real] * 9, [sim] * 9, torch.device("cpu"))
            plain = plain_gans.Trainer(learner)
            steps = partial(plain.step, real, sim), partial(learner.step, torch.tensor([0]))
            race(f"{name}: a training step at {real.shape[1]}×{len(real)}", *steps, rounds, clock)
            with tempfile.TemporaryDirectory() as scratch:
                learner.shown = learner.shown[:1]
                learner.export(TrainingFolder(scratch, {}), 1, True)
                ours = open_translator(Path(scratch) / checkpoint_name(1), device="cpu").loaded
            given = frame(*FRAMES.get((kind, preset), (376, 1240)))
            plain.makers[0].backdrop = plain_gans.tensor(cv2.resize(real, given.shape[1::-1]))
            runs = partial(plain_gans.translate, plain.makers[0].eval(), given), partial(ours, given)
            race(f"{name}: translating {given.shape[1]}×{len(given)}", *runs, max(rounds // 3, 2), clock)


if __name__ == "__main__":
    main()
