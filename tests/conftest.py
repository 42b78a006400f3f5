import pytest
from hypothesis import settings

from mapop.testing import FakeServer

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def serve():
    """Starts loopback servers, and stops them after the test."""
    servers = []

    def start(*args, **kwargs):
        servers.append(FakeServer(*args, **kwargs).__enter__())
        return servers[-1]

    yield start
    for server in servers:
        server.__exit__()
