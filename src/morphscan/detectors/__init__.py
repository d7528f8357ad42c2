"""Torch modules, each `crop -> (score, map)`."""
