"""Telling the user that work runs somewhere slower than they may expect."""

import logging

from simgap.bars import make_way

# A worker sends these back with its results, since nobody sees its log.
said: list[str] = []


def say_once(text: str) -> None:
    """A warning of the logger `simgap`, which goes to stderr unless the program has set up logging."""
    if text not in said:
        said.append(text)
        make_way()
        logging.getLogger("simgap").warning(text)
