"""EERs in percent from table II of the MAD-DDPM paper."""

from collections.abc import Collection

_TOOLS = ("opencv", "facemorpher", "stylegan", "webmorph", "amsl")

# In the order of `_TOOLS`. Only FRLL has the last two.
TABLE_II: dict[str, dict[str, tuple[float, ...]]] = {
    "FRLL": {"MAD-DDPM": (3.55, 4.04, 10.96, 14.49, 11.67), "SPL-MAD": (3.63, 2.98, 15.14, 12.29, 11.22)},
    "FERET": {"MAD-DDPM": (30.81, 25.14, 23.25), "SPL-MAD": (32.13, 27.69, 32.57)},
    "FRGC": {"MAD-DDPM": (27.17, 23.23, 11.41), "SPL-MAD": (36.11, 23.99, 36.79)},
}


def paper_rows(name: str, methods: Collection[str]) -> dict[str, dict[str, float]]:
    """The paper's rows for a data set that its name, or FRLL's own two tools, identify."""
    named = next((known for known in TABLE_II if known in name.upper()), None)
    data_set = named or ("FRLL" if {"webmorph", "amsl"} <= set(methods) else None)
    if data_set is None:
        return {}
    rows = {}
    for model, values in TABLE_II[data_set].items():
        by_tool = dict(zip(_TOOLS, values, strict=False))
        by_tool["stylegan2"] = by_tool["stylegan"]  # Copies of these sets call it either.
        row = {method: by_tool[method] / 100 for method in methods if method in by_tool}
        if row:
            rows[f"{model}, as published for all of {data_set}-Morphs"] = row
    return rows
