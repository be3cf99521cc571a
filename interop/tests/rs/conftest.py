import pytest

from scenarios.rs import SCENARIOS


@pytest.fixture(params=SCENARIOS, ids=lambda scenario: scenario.name)
def scenario(request):
    return request.param


@pytest.fixture
def table(scenario, tmp_path):
    path = tmp_path / scenario.name
    scenario.build(path)
    return path
