"""The kinds of detector, one to a module. Importing a kind's module makes its name known to cards and presets."""

from morphscan.models.kinds import autoencoder, classifier, diffusion, oval_probe, probe
from morphscan.models.kinds.spec import REGIONS, AnySpec, Region, Spec

__all__ = ["REGIONS", "AnySpec", "Region", "Spec", "autoencoder", "classifier", "diffusion", "oval_probe", "probe"]
