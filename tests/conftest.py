import os
import tempfile

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home():
    """Tests never touch the user's own key or caches."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SATWARDEN_HOME"] = folder
        yield folder
