"""One self-contained page, with each plot and table also as a file for a paper."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from morphscan.errors import NotAssessed
from morphscan.evaluation.detectors import DISTANCE_ALONE
from morphscan.evaluation.latex import as_latex
from morphscan.evaluation.metrics import Metrics
from morphscan.evaluation.names import unused_name
from morphscan.evaluation.output import REPORT
from morphscan.evaluation.plots import Plot, protocol_plots
from morphscan.evaluation.protocols import PROTOCOLS, PUBLISHED
from morphscan.evaluation.published import paper_rows
from morphscan.evaluation.sources import Run
from morphscan.evaluation.tables import Table, detail_tables, eer_table, overview, tools_of
from morphscan.evaluation.trials import Trial
from morphscan.photos.decode import decode
from morphscan.photos.encode import data_url
from morphscan.text import printable

# Enough to recognise a photo by.
_THUMBNAIL = (240, 240)
# Well within any file system's limit on a name.
_LONGEST_STEM = 80


@dataclass
class _Files:
    """The plots' and tables' files, by relative path. Adding one gives what the page needs to show it."""

    data_name: str
    contents: dict[str, bytes] = field(default_factory=dict)
    _stems: set[str] = field(default_factory=set)

    def add_table(self, table: Table, protocol: str = "") -> dict[str, Any]:
        path = f"tables/{self._stem(table.name, protocol)}.tex"
        about = f"Data: {self.data_name}; protocol: {protocol}" if protocol else f"Data: {self.data_name}"
        self.contents[path] = as_latex(table, about).encode()
        return {"table": table, "path": path}

    def add_plot(self, plot: Plot, protocol: str) -> dict[str, Any]:
        stem = self._stem(plot.name, protocol)
        paths = {suffix: f"plots/{stem}.{suffix}" for suffix in plot.files}
        self.contents |= {paths[suffix]: content for suffix, content in plot.files.items()}
        url = "data:image/svg+xml;base64," + b64encode(plot.files["svg"]).decode()
        return {"caption": plot.caption, "url": url, "paths": paths}

    def _stem(self, name: str, protocol: str) -> str:
        """Protocols and columns are named by users, so only plain letters of theirs reach a file's name."""
        plain = re.sub(r"[^a-z0-9_]+", "-", f"{protocol}-{name}".lower())[:_LONGEST_STEM].strip("-")
        stem = unused_name(plain or "unnamed", self._stems)
        self._stems.add(stem)
        return stem


def build_report(
    name: str,
    trials: dict[str, dict[str, Trial]],
    metrics: dict[str, Metrics],
    run: Run,
    gallery: list[dict[str, Any]],
) -> dict[str, bytes]:
    """Make the page and its files.

    Args:
        name: The data set's.
        trials: By protocol, then by detector.
        metrics: By protocol.
        run: Where they came from.
        gallery: From `worst_errors`; may be empty.

    Returns:
        Each file's bytes, by its path within the report's folder.
    """
    files = _Files(name)
    opening = [files.add_table(table) for table in overview(metrics)]
    detectors = list(dict.fromkeys(detector for under in trials.values() for detector in under))
    sections = []
    for protocol, measured in metrics.items():
        # The paper's detectors saw one photo, so their figures do not belong beside a comparison's.
        quotes = protocol == PUBLISHED and DISTANCE_ALONE not in detectors
        quoted = paper_rows(name, tools_of(measured)) if quotes else {}
        sections.append(
            {
                "name": protocol,
                "about": PROTOCOLS[protocol].about if protocol in PROTOCOLS and run.files else "",
                "tables": [files.add_table(table, protocol) for table in eer_table(measured, quoted)],
                "plots": [files.add_plot(plot, protocol) for plot in protocol_plots(trials[protocol], detectors)],
                "details": {
                    heading: [files.add_table(table, protocol) for table in tables]
                    for heading, tables in detail_tables(measured).items()
                },
            }
        )
    page = _template().render(
        name=name,
        overview=opening,
        warnings=gathered_warnings(metrics),
        sections=sections,
        detectors=detectors,
        hashes=run.hashes,
        gallery=gallery,
    )
    return {REPORT: page.encode(), **files.contents}


def gathered_warnings(metrics: dict[str, Metrics]) -> list[str]:
    """Each warning once, after the protocols that it holds for."""
    protocols: dict[str, list[str]] = {}
    for protocol, measured in metrics.items():
        for warning in measured["warnings"]:
            protocols.setdefault(warning, []).append(protocol)
    return [f"{', '.join(names)}: {warning}" for warning, names in protocols.items()]


def worst_errors(trial: Trial, files: dict[str, str], count: int) -> list[dict[str, Any]]:
    """The highest-scoring genuine photos and the lowest-scoring morphs, `count` of each, with thumbnails."""
    scores = trial.scores
    pictures = []
    for is_morph in (False, True):
        rows = np.flatnonzero((scores.is_morph == is_morph) & ~np.isnan(scores.score))
        lowest_first = rows[np.argsort(scores.score[rows])]
        worst: dict[str, float] = {}  # By photo, since it may have a row for each tool or reference.
        for row in lowest_first if is_morph else lowest_first[::-1]:
            worst.setdefault(scores.text["path"][row], scores.score[row])
        for name, score in list(worst.items())[:count]:
            try:
                image = decode(files[name])[0]
            except NotAssessed:
                continue
            image.thumbnail(_THUMBNAIL)
            pictures.append({"name": name, "score": score, "is_morph": is_morph, "url": data_url(image, "jpeg")})
    return pictures


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("morphscan.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.get_template("report.html")
