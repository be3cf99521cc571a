"""A store that cannot be used fails quickly, with its name and the cause, and no secret."""

import time

import pytest

from harness import servers
from harness.remote import Azurite, MinIO

WRONG = "WrongSecretWrongSecret00"


def fails(table, cause, code=1, **variables):
    start = time.monotonic()
    output = table.run("compact", "--log-level", "debug", code=code, **variables)
    assert time.monotonic() - start < 10
    assert cause in output
    assert code != 1 or table.uri in output
    for secret in (WRONG, servers.SECRET_KEY, servers.AZURE_KEY):
        assert secret not in output


def test_missing_bucket(table):
    table.uri = table.uri.replace("://lake/", "://absent/")
    fails(table, "does not exist")


def test_unreachable_endpoint(table):
    _, closed = table.misdirect()
    fails(table, "cannot reach " + closed.removeprefix("http://"))


@pytest.mark.parametrize(
    ("server", "variables"),
    [
        (MinIO, {"AWS_SECRET_ACCESS_KEY": WRONG}),
        (Azurite, {"AZURE_STORAGE_ACCOUNT_KEY": WRONG}),
        (Azurite, {"AZURE_STORAGE_ACCOUNT_KEY": "", "AZURE_STORAGE_SAS_TOKEN": f"sig={WRONG}"}),
    ],
    ids=["S3 key", "Azure key", "Azure SAS"],
)
def test_wrong_credentials(maintainer, server, variables):
    fails(server(maintainer), "credentials are wrong", **variables)


@pytest.mark.parametrize("form", ["://id:{}@lake/t", "://lake/t?sig={}"])
def test_secret_in_the_location(table, form):
    table.uri = table.scheme + form.format(WRONG)
    fails(table, "unsupported location", code=2)


def test_azure_sas_is_enough(maintainer):
    table = Azurite(maintainer)
    table.append(range(4))
    table.append(range(4, 8))
    del table.variables["AZURE_STORAGE_ACCOUNT_KEY"]
    table.run("compact", AZURE_STORAGE_SAS_TOKEN=servers.azure_sas())
    assert len(table.live()) == 2
