"""simgap report"""

from pathlib import Path


def report(folder: Path, /) -> None:
    """Draw the report again from a saved result. The data is not needed.

    Parameters
    ----------
    folder
        The output folder of an earlier compare, forecast, estimate or stress.
    """
    from rich.console import Console

    from simgap.report.page import view
    from simgap.report.terminal import plain
    from simgap.workflows import folder as files

    outcome = files.load(folder)
    files.save_report(folder, outcome)
    Console().print(view(outcome.findings.command()).summary(outcome.findings), crop=False)
    Console().print(plain(f"Report: {folder / files.REPORT}", "bold"), soft_wrap=True)
