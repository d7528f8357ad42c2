import numpy as np


def assert_same_in_float32(ours, theirs):
    """Processors add in different orders, and the error grows with the largest value, not with each one."""
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3 * np.abs(theirs).max())
