"""The command line. It parses and prints; each command imports what it needs only when it runs."""

import gc
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from simgap import bars
from simgap.cli.align import align
from simgap.cli.cache import cache
from simgap.cli.clone import clone
from simgap.cli.compare import compare
from simgap.cli.demo import demo
from simgap.cli.estimate import estimate
from simgap.cli.forecast import forecast
from simgap.cli.inspect import inspect
from simgap.cli.node import node
from simgap.cli.plan import plan
from simgap.cli.report import report
from simgap.cli.simulate import simulate
from simgap.cli.stress import stress
from simgap.cli.train_camera import camera
from simgap.cli.train_dave2 import dave2
from simgap.cli.train_gans import cyclegan, pix2pix
from simgap.cli.train_segmenter import segmenter
from simgap.cli.translate import translate
from simgap.errors import InputError


def _version() -> str:
    from importlib.metadata import version

    return version("simgap")


app = App(
    name="simgap",
    help="Tells whether a perception model's simulated test results hold on the road.",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
train = App(name="train", help="Train a model or a translator. A stopped run resumes.")
for trainer in (camera, cyclegan, pix2pix, dave2, segmenter):
    train.command(trainer)
for command in (demo, compare, forecast, inspect, report, plan, estimate, stress):
    app.command(command)
for tool in (simulate, clone, align, train, translate, cache, node):
    app.command(tool)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 a gate failed, 2 bad input."""
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except (CycloptsError, InputError) as error:
        # Line breaks stay, as a remedy can hold a file to copy.
        text = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in str(error))
        print(f"Error: {text}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        return 130


def run() -> None:
    """The `simgap` program."""
    # Our libraries make a million lasting objects as they load. Searching all of those for cycles,
    # again and again and at exit, would take a third of a short run. Young garbage still goes at once.
    gc.set_threshold(2000, 10, 1000)
    # A name that the terminal cannot show must not end a run whose gate has passed.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with bars.command():
        status = main()
    gc.freeze()
    sys.exit(status)
