import pytest

from tests.stack import Up


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One `fitq up` for the tests that need no settings of their own and kill nothing."""
    with Up(tmp_path_factory.mktemp("service"), workers=2) as up:
        yield up


@pytest.fixture
def api(service):
    return service.api
