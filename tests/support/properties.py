"""Settings for property-based tests. They try the same examples every time, and few of them."""

import os

from hypothesis import HealthCheck, settings


def examples(count, **more):
    """CUCO_TEST_DEPTH=50 tries fifty times as many."""
    return settings(
        max_examples=count * int(os.environ.get("CUCO_TEST_DEPTH", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
        **more,
    )
