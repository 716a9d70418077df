import pytest

from sessionmem import Archive
from tests.support.shop import SHOP, ingest


@pytest.fixture(scope="session")
def shop(tmp_path_factory, _isolated):
    """A project with a session a day from 1 March 2026. Tests only read it."""
    folder = tmp_path_factory.mktemp("shop")
    with Archive(folder / "archive") as archive:
        ingest(archive, folder / "rollouts", SHOP)
        yield archive


@pytest.fixture
def told(archive, tmp_path):
    """Puts a scripted dialogue into the `archive` fixture, by default the shop's."""

    def tell(text=SHOP):
        ingest(archive, tmp_path / "rollouts", text)
        return archive

    return tell


@pytest.fixture
def in_shop(shop, cli):
    return lambda *args: cli("--archive", shop.path, *args)
