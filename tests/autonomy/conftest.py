import pytest

from satwarden.audit import keys
from satwarden.autonomy.rehearsal import autonomous_mission


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """Two approvers' own folders."""
    return {name: tmp_path_factory.mktemp(name) for name in ("first", "second")}


@pytest.fixture(scope="session")
def approvers(homes):
    return {name: keys.key_at(home / "keys" / keys.PRIVATE_FILE) for name, home in homes.items()}


@pytest.fixture(scope="session")
def autonomous(model, approvers):
    """The shared model under the rehearsal's policy, with those approvers, and with every decision reviewed."""
    mission = autonomous_mission()
    listed = {name: keys.public_hex(key) for name, key in approvers.items()}
    policy = mission.policy.model_copy(update={"approvers": listed, "review_share": 1.0})
    return model.with_mission(mission.model_copy(update={"policy": policy}))
