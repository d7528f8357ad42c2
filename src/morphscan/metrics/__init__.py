"""Pure functions of scores. A higher score is more like a morph."""
