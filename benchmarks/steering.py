"""DAVE-2 on the CPU: a training epoch and Monte Carlo dropout, against plain PyTorch loops.

    python benchmarks/steering.py TUB

Both sides use the same network, frames, batch size and threads, and take turns. Exits with 1 if simgap is
under 2 times as fast at either.

simgap trains in bfloat16. The peer decodes its files each epoch, and loops over frames and passes.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from race import row, timed

import simgap
from simgap.data import blocks
from simgap.models import open_steerer, steer
from simgap.runtime.training import Schedule
from simgap.tasks.steering.models.dave2 import dave2, load_dave2
from simgap.tasks.steering.models.dave2_checkpoint import read_config
from simgap.tasks.steering.models.dave2_training import HELD_OUT, train_dave2
from simgap.tasks.steering.models.dropout import PASSES

MIN_SPEED_UP = 2


def load(path):
    return torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1).contiguous() / 127.5 - 1


class Files(torch.utils.data.Dataset):
    def __init__(self, frames):
        self.rows = frames.select("image", "angle").rows()

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, at):
        return load(self.rows[at][0]), torch.tensor([self.rows[at][1]])


def plain_epoch(network, optimiser, training, validation):
    network.train()
    for pixels, angles in torch.utils.data.DataLoader(Files(training), 128, shuffle=True):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(network(pixels), angles).backward()
        optimiser.step()
    network.eval()
    with torch.no_grad():
        for pixels, angles in torch.utils.data.DataLoader(Files(validation), 128):
            torch.nn.functional.mse_loss(network(pixels), angles)


def plain_dropout(network, images):
    network.train()
    with torch.no_grad():
        frames = (load(path)[None] for path in images)
        return [torch.stack([network(pixels) for _ in range(PASSES)]).var().item() for pixels in frames]


def report(what, peer, theirs, ours):
    return row(what, median(ours), peer, median(theirs)) >= MIN_SPEED_UP


def main(options, folder):
    data = simgap.read(options.tub)
    parts = blocks.split(data.frames["sequence"].to_numpy(), HELD_OUT)
    training, validation = (data.frames.filter(parts == part) for part in ("train", "validation"))
    train_dave2(data, folder / "model", Schedule(epochs=1), device="cpu")
    network = dave2(read_config(folder / "model")).to(memory_format=torch.contiguous_format)
    optimiser = torch.optim.Adam(network.parameters(), 0.001)
    plain_epoch(network, optimiser, training[:256], validation[:128])
    ours, theirs, calls = [], [], []
    for done in range(1, options.rounds + 1):
        theirs.append(timed(plain_epoch, network, optimiser, training, validation)[0])
        seconds, trained = timed(
            lambda epochs: train_dave2(data, folder / "model", Schedule(epochs=epochs), device="cpu"),
            done + 1,
        )
        ours.append(trained.fitted.history[-1].seconds)
        calls.append(seconds - ours[-1])
    print(f"{len(training)} training and {len(validation)} validation frames, {os.cpu_count()} cores")
    passed = report("A training epoch of DAVE-2", "plain PyTorch", theirs, ours)
    print(f"once a run, for decoding, the checkpoint, the test and the plot: {median(calls):.1f} s")

    images, steerer = data.frames["image"].to_list(), open_steerer(folder / "model", device="cpu")
    network = load_dave2(folder / "model", "cpu").network.to(memory_format=torch.contiguous_format)
    steer(steerer, images[-1:])
    ours, theirs = [], []
    for start in range(0, options.rounds * options.frames, options.frames):  # New frames, so none is cached.
        chosen = images[start : start + options.frames]
        (plain, expected), (seconds, steered) = (
            timed(plain_dropout, network, chosen),
            timed(steer, steerer, chosen),
        )
        theirs.append(plain / len(chosen))
        ours.append(seconds / len(chosen))
    print(f"mean variance: plain {np.mean(expected):.2e}, simgap {steered.variances.mean():.2e}")
    return report("20 dropout passes, a frame", "plain PyTorch", theirs, ours) and passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tub", type=Path, help="with frames of 160×120")
    parser.add_argument("--frames", type=int, default=128, help="for each round of dropout")
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SIMGAP_CACHE"] = scratch
        sys.exit(0 if main(parser.parse_args(), Path(scratch)) else 1)
