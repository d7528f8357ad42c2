"""Manifests, folder layouts, score files and the portrait cache."""
