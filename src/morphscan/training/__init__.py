"""One training loop, its presets, and export."""
