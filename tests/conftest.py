import functools

import pytest
from hypothesis import HealthCheck, settings

from rocelab.runtime import requirements
from support import unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

obstacle = functools.cache(requirements.obstacle)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("live") and obstacle():
        unavailable(f"live mode cannot run: {obstacle()}")
