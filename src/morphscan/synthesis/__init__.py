"""Morphs and degradations, for training and for controls."""
