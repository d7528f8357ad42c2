"""Bytes to upright sRGB pixels, within limits; finding files; the one resize."""
