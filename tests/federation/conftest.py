from importlib.util import find_spec

import pytest


class WithoutFlower(pytest.Module):
    def collect(self):
        pytest.skip("Flower has an environment of its own: run scripts/test-federation")


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.name.startswith("test_flower") and find_spec("flwr") is None:
        return WithoutFlower.from_parent(parent, path=module_path)
    return None
