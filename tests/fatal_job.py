"""Checks a made-up list on the Ray cluster that is named, with a job that crashes on one file and stalls on another."""

import os
import sys
import time

from morphscan.cli.check_output import print_results
from morphscan.screening.case_list import FileCase
from morphscan.screening.cluster import run_on_ray
from morphscan.screening.job import CheckJob
from morphscan.screening.model_reference import open_model


class FatalJob(CheckJob):
    def load(self):
        pass

    def check(self, numbered):
        number, case = numbered
        if case.path == "fatal":
            os._exit(1)
        if case.path == "slow":
            time.sleep(3600)
        return number, {"id": case.id, "decision": "bona_fide", "reason": None}


if __name__ == "__main__":
    cases = [FileCase("fine", id="1"), FileCase("fatal", id="2"), FileCase("slow", id="3"), FileCase("fine", id="4")]
    results = run_on_ray(sys.argv[1], FatalJob(open_model()), 3, enumerate(cases))
    print_results((result for _, result in results), as_json=True)
