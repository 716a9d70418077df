import pytest

from tests.conftest import FIXTURES
from tests.support.tasks import Bench, git


@pytest.fixture
def bench(tmp_path, archive):
    return Bench(tmp_path, archive)


@pytest.fixture(scope="session")
def story_repos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repos")
    for story in (FIXTURES / "stories").iterdir():
        git(folder, "clone", "-q", story / "repo.bundle", story.name)
    return folder
