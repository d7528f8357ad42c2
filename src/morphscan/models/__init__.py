"""The model folder: card, checksums, back ends and the shipped weights."""
