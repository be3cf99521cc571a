import pytest

pytest.register_assert_rewrite("harness.maintainer")

from harness.maintainer import Maintainer  # noqa: E402


@pytest.fixture(scope="session")
def maintainer(tmp_path_factory):
    return Maintainer.find(tmp_path_factory.mktemp("bin"))
