"""The gallery with a million frames a side: its share of the run, the report's size, and its loading.

python benchmarks/gallery.py [FRAMES]

Each frame that is shown gets an image of noise, which is the worst case for the size.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from scale import Case, write

import simgap
from simgap.core.cases import Canvas
from simgap.tasks.detection.cases import DetectionCases
from simgap.workflows.gallery import choosing


def compare(folder: Path) -> Path:
    choose, noise = (
        choosing.comparison_galleries,
        np.random.default_rng(0).integers(0, 256, (540, 1000, 3), np.uint8),
    )
    Image.fromarray(noise).save(folder / "noise.bmp")
    # Rolled, so that no two thumbnails are the same file.
    DetectionCases.canvas = lambda _, scored, index: Canvas(
        str(folder / "noise.bmp"), overlay=lambda image: np.roll(image, index, 1)
    )

    def timed(*given):
        start = time.process_time()
        galleries = choose(*given)
        print(
            f"gallery: {time.process_time() - start:.1f} CPU-s, {len(galleries[0].cases)} cases", flush=True
        )
        return galleries

    choosing.comparison_galleries, start = timed, time.process_time()
    files = {f"{side}_predictions": folder / f"{side}-found.csv" for side in ("real", "sim")}
    report = simgap.compare(folder / "real.csv", folder / "sim.csv", **files).save(folder / "out")
    print(f"whole run: {time.process_time() - start:.1f} CPU-s; report: {report.stat().st_size / 1e6:.1f} MB")
    return report


def load(report: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.select_option("#gallery-outcome", "miss")
        metrics = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
        print(f"opened and filtered: {time.perf_counter() - start:.1f} s, {metrics['ProcessTime']:.1f} CPU-s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), Case(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
        load(compare(Path(name)))
