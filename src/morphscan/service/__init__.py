"""The HTTP service and the examiner's page."""
