"""simgap cache"""

from simgap.cli.options import Flag
from simgap.errors import InputError, some


def cache(*parts: str, clear: Flag = False) -> None:
    """Show what the cache holds, or clear it. It lies in simgap-managed-cache, within SIMGAP_CACHE.

    Parameters
    ----------
    parts
        Only these parts, such as frames or demo.
    clear
        Delete them. Nothing outside simgap-managed-cache is touched.
    """
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Column, Table
    from rich.text import Text

    from simgap.runtime import cache_folder, inventory

    if unknown := set(parts) - inventory.PARTS.keys():
        raise InputError(f"the cache has no part {some(unknown)}", f"Choose from {some(inventory.PARTS)}.")
    act = inventory.clear if clear else inventory.usage
    found = {part: act(part) for part in inventory.PARTS if part in parts or not parts}
    table = Table(
        "Part", "Holds", Column("Files", justify="right"), Column("Size", justify="right"), box=None
    )
    for part, (files, size) in found.items():
        if files:
            table.add_row(part, inventory.PARTS[part], f"{files:,}", decimal(size))
    total = decimal(sum(size for _, size in found.values())) if table.rows else "nothing"
    console = Console()
    console.print(Text(f"{'Deleted' if clear else 'Found'} {total} in {cache_folder()}"), soft_wrap=True)
    if table.rows:
        console.print(table)
