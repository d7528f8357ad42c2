"""`morphscan review`: the examiner's page on a results file, and the file of her verdicts."""
