import pytest

from tests.cluster import Cluster
from tests.stack import Up


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One `fitq up` for the tests that need no settings of their own and kill nothing."""
    with Up(tmp_path_factory.mktemp("service"), workers=2) as up:
        yield up


@pytest.fixture
def api(service):
    return service.api


@pytest.fixture
def cluster(tmp_path_factory):
    """Its folder's name is short, as the path of a socket must be."""
    with Cluster(tmp_path_factory.mktemp("c")) as started:
        yield started


@pytest.fixture(scope="session")
def schema(service):
    return service.api.get("/openapi.json").json()
