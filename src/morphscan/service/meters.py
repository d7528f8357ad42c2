"""Prometheus metrics. They hold counts only: no name and no pixel."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from morphscan.errors import Reason
from morphscan.screening.result import Decision, ResultDict
from morphscan.service.capacity import Capacity

# Scores lie between 0 and 1.
_BUCKETS = [step / 20 for step in range(1, 21)]


class Meters:
    """What `/metrics` shows, for a service whose queue is `capacity`."""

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
        # A pair's score has other thresholds than a photo's, so a changing share of pairs would look like drift.
        self._scores = Histogram("morphscan_score", "Scores of photos alone.", buckets=_BUCKETS, registry=registry)
        self._pair_scores = Histogram(
            "morphscan_pair_score", "Scores of photos with a reference.", buckets=_BUCKETS, registry=registry
        )
        for decision in get_args(Decision):
            self._decisions.labels(decision)
        for reason in get_args(Reason):
            self._reasons.labels(reason)

    def record(self, result: ResultDict, seconds: float) -> None:
        """Count one result, which took `seconds` from the start of its request."""
        self._decisions.labels(result["decision"]).inc()
        self._seconds.observe(seconds)
        if result["score"] is None:
            self._reasons.labels(result["reason"]).inc()
        elif result["comparison"] is None:
            self._scores.observe(result["score"])
        else:
            self._pair_scores.observe(result["score"])
