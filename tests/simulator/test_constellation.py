import pytest

from satwarden.errors import InputError
from satwarden.fleet.folder import read_roster, sources
from satwarden.simulator import SENSORS
from satwarden.simulator.constellation import EVENTS, Script, constellation


@pytest.mark.parametrize("seed", range(3))
def test_each_event_strikes_by_its_own_rule(seed):
    script = Script(36, 8, seed, EVENTS, unrelated=5)
    roster = script.roster.rows_by_key("satellite", named=True, unique=True)
    storm, upload, batch, cascade, alone = ([s for s in script.strikes if s.event == e] for e in (*EVENTS, None))
    assert len(storm) > 10 and storm[-1].fault.start_s - storm[0].fault.start_s <= 1200
    assert upload and all(0 < s.fault.start_s - script.uploads[s.satellite][-1][0] < 602 for s in upload)
    assert len(batch) > 3 and len({(roster[s.satellite]["batch"], s.fault.target) for s in batch}) == 1
    assert len(cascade) > 3 and len(alone) == 5
    for count, strike in enumerate(cascade[1:], 1):
        assert {earlier.satellite for earlier in cascade[:count]} & {*roster[strike.satellite]["crosslinks"].split(";")}


def test_siblings_differ_in_their_sensors_and_save_as_a_fleet_s_folder(tmp_path):
    plain, scattered = (constellation(4, 1, events=(), unrelated=0, scatter=scatter) for scatter in (0, 1))
    readings = [each.flights["sat02"].telemetry.frame["wheel_spare_speed"].mean() for each in (plain, scattered)]
    assert 1 < abs(readings[1] - readings[0]) <= 0.1 * SENSORS["wheel_spare_speed"].swing + 1
    scattered.save(tmp_path)
    names = [source.name for source in sources(tmp_path, None)]
    assert names == list(read_roster(tmp_path, names).traits) == list(scattered.flights)


def test_an_unknown_event_is_refused():
    with pytest.raises(InputError, match="storm"):
        constellation(events=["strom"])
