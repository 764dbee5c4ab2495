"""What is refused at once, rather than run out of time or memory on. docs/input-checks.md states these."""

# Labels are parsed whole, in a few times their size of memory.
MAX_BYTES = 8 * 2**30
# TOML, YAML and INI have slow parsers, and hold only settings.
MAX_SETTINGS_BYTES = 2**20
# A few bytes of Parquet can stand for any number of rows.
MAX_ROWS = 200_000_000
MAX_DEPTH = 100
MAX_FRAMES = 10_000_000
# Matching takes time in the square of this.
MAX_BOXES_PER_FRAME = 10_000
# Of a box's corner from the image's. Simulators project objects beside the camera very far out.
MAX_PIXELS_AWAY = 1_000_000_000
