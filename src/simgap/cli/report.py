"""simgap report"""

from pathlib import Path


def report(folder: Path, /) -> None:
    """Draw the report again from a saved result. The data is not needed.

    Parameters
    ----------
    folder
        The output folder of an earlier comparison.
    """
    from rich.console import Console

    from simgap.report import folder as files
    from simgap.report.terminal import plain, summary

    findings, thumbnails = files.load(folder)
    files.save_report(folder, findings, thumbnails)
    Console().print(summary(findings))
    Console().print(plain(f"Report: {folder / files.REPORT}", "bold"), soft_wrap=True)
