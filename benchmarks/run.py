"""Every benchmark that has a peer, as the table in docs/validation.md. It takes a quarter of an hour.

    python benchmarks/run.py DATA [--twin FOLDER] [--only NAME ...]

DATA holds `kitti-object`, `kitti-drive` and `donkey/real`. The table goes to stdout, and each script's other
figures to stderr. Exits with 1 if a script does, as some do for a missed target.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from race import HEADER, ROW_END

from simgap.simulate import clone


def scripts(data, twin):
    pair = [data / "kitti-drive", twin / "images"]
    return [
        ["scoring"],
        ["detector", data / "kitti-object"],
        ["steering", data / "donkey/real"],
        *(["images", *pair, part] for part in ("pixels", "sets", "perceptual")),
        ["gans"],
    ]


def main(options):
    chosen = [
        one for one in scripts(options.data, options.twin) if not options.only or one[0] in options.only
    ]
    if any(name == "images" for name, *_ in chosen) and not options.twin.exists():
        clone(options.data / "kitti-drive", options.twin)
    print(HEADER, flush=True)
    failed = False
    for name, *arguments in chosen:
        command = [sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        for line in done.stdout.splitlines():
            print(line, file=sys.stdout if line.endswith(ROW_END) else sys.stderr, flush=True)
        failed |= done.returncode != 0
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", help="names of scripts, such as scoring")
    with tempfile.TemporaryDirectory() as scratch:
        parser.add_argument("--twin", type=Path, default=Path(scratch, "twin"), help="kitti-drive's clone")
        sys.exit(main(parser.parse_args()))
