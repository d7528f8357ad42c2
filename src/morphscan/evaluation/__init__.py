"""Protocols and the report."""
