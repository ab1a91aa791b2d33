import pytest

from tests.servers import OpenAIServer


@pytest.fixture
def server():
    with OpenAIServer() as running:
        yield running


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"
