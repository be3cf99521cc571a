from functools import cache

import pytest

from harness import spark as sessions
from harness.original import Original
from scenarios.spark import BY_NAME


@pytest.fixture(scope="session")
def spark(maintainer, tmp_path_factory):
    # It asks for the binary first, so that a broken build fails before the JVM starts.
    with sessions.session(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(scope="session")
def originals(spark, tmp_path_factory):
    """Writes each scenario once, when a test first asks for it."""

    @cache
    def get(name):
        scenario = BY_NAME[name]
        table = scenario.build(spark, tmp_path_factory.mktemp("original") / name)
        return Original(table, scenario.row_ids, ["id = 0", *scenario.filters])

    return get
