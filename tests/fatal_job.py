"""Checks two made-up files on the Ray cluster that is named, with a job that dies on one of them."""

import os
import sys

from morphscan.cli.check import show
from morphscan.models.folder import open_folder
from morphscan.screening.cluster import run_on_ray
from morphscan.screening.job import CheckJob
from morphscan.screening.screener import Ticket


class FatalJob(CheckJob):
    def __call__(self, path):
        return os._exit(1) if path == "fatal" else {"path": path, "decision": "bona_fide", "reason": None}


if __name__ == "__main__":
    show(run_on_ray(sys.argv[1], FatalJob(Ticket(open_folder("default"))), ["fine", "fatal"]), as_json=True)
