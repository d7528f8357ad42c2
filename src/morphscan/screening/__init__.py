"""Photo to result: fusion, calibration and batches."""
