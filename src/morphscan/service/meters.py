"""Prometheus metrics. They hold counts only: no name and no pixel."""

from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from morphscan.errors import Reason
from morphscan.screening.result import Decision
from morphscan.service.capacity import Capacity


class Meters:
    def __init__(self, capacity: Capacity) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("morphscan_queue_requests", "Requests held now.", registry=registry).set_function(
            lambda: capacity.requests
        )
        self.refused = Counter("morphscan_refused", "Uploads refused, by status.", ["status"], registry=registry)
        self._decisions = Counter("morphscan_decisions", "Photos, by decision.", ["decision"], registry=registry)
        self._reasons = Counter(
            "morphscan_not_assessed", "Photos not assessed, by reason.", ["reason"], registry=registry
        )
        self._seconds = Histogram("morphscan_check_seconds", "From request to result.", registry=registry)
        self._scores = Histogram(
            "morphscan_score",
            "Scores, to show drift.",
            buckets=[n / 20 for n in range(1, 21)],
            registry=registry,
        )
        for decision in get_args(Decision):
            self._decisions.labels(decision)
        for reason in get_args(Reason):
            self._reasons.labels(reason)

    def record(self, row: dict[str, Any], seconds: float) -> None:
        self._decisions.labels(row["decision"]).inc()
        self._seconds.observe(seconds)
        if row["reason"]:
            self._reasons.labels(row["reason"]).inc()
        else:
            self._scores.observe(row["score"])
