"""Moved to `morphscan.study.run`."""

from morphscan.study.run import run_study, study_rows

__all__ = ["run_study", "study_rows"]
