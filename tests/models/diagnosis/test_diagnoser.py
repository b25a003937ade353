from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from satwarden import simulator
from satwarden._packing import pack, unpack
from satwarden.engine.state import Batch, start
from satwarden.engine.step import step
from satwarden.incident import Diagnosis
from satwarden.mission import FailureMode, Mission
from satwarden.models import diagnosis
from satwarden.models.diagnosis.explanation import paths
from satwarden.models.diagnosis.graph import FAR, Graph
from satwarden.models.diagnosis.reference import SERIES
from satwarden.models.diagnosis.symptoms import BINS
from satwarden.trace import Trace

FRICTION, SHORT = ("bearing_friction", "wheel_1"), ("short_circuit", "payload")


@pytest.fixture(scope="module")
def refit(model, fly):
    healthy = [fly(seed=seed)[1].trace for seed in (11, 12, 13)]
    return lambda mission, labelled=(): diagnosis.fit(mission, model.channels, healthy, labelled, seed=0)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (FRICTION, ("wheel_1", "component", None)),
        (SHORT, ("payload", "component", None)),
        (("string_loss", "solar_array"), ("solar_array", "component", None)),
        (("rotor_imbalance", "wheel_2"), ("wheel_2", "component", None)),
        (("regulator_sag", "power_bus"), ("power_bus", "component", None)),
        (("bias", "bus_voltage"), ("power_bus", "sensor", "bus_voltage")),
        (("bias", "pointing_error"), ("attitude_control", "sensor", "pointing_error")),
        (("stuck", "radio_temp"), ("radio", "sensor", "radio_temp")),
        (("bias", "array_current"), ("solar_array", "sensor", "array_current")),
    ],
)
def test_the_engine_names_the_cause(fly, fault, expected):
    changes = fly(fault)[1].changes
    first = next(change.id for change in changes if change.raised >= fly(fault)[0].labels[0].start)
    cause = [change for change in changes if change.id == first][-1].diagnosis.causes[0]
    assert (cause.component, cause.kind, cause.channel) == expected


@pytest.mark.parametrize("sample", [False, True])
def test_the_parts_of_a_diagnosis_agree(model, fly, diagnose, sample):
    found = diagnose(model.diagnoser, fly(FRICTION)[1].trace[:380], sample=sample)
    probabilities = [cause.probability for cause in found.causes]
    assert probabilities == sorted(probabilities, reverse=True)
    assert 0.95 < sum(probabilities) + found.unknown <= 1
    assert sum(mass for _, mass in found.subsystems) + found.unknown == pytest.approx(1, abs=2e-3)
    assert found.aleatoric + found.epistemic == pytest.approx(found.entropy, abs=1e-5)
    assert found.conformal_set[0] == next(iter(found.components))
    assert Diagnosis.model_validate_json(found.model_dump_json()) == found


def test_the_fast_path_agrees_with_sampling_which_alone_gives_the_evidence(model, fly, diagnose):
    fast, full = (diagnose(model.diagnoser, fly(FRICTION)[1].trace, sample=sample) for sample in (False, True))
    assert fast.components["wheel_1"] == pytest.approx(full.components["wheel_1"], abs=0.05) and not fast.paths
    assert full.causes[0].component in full.summary and full.paths[0].channels[0][0] in full.summary


def test_the_recorded_key_repeats_the_samples(model, fly, diagnose):
    trace = fly(FRICTION)[1].trace[:364]
    first, again, other = (diagnose(model.diagnoser, trace, key=key, sample=True) for key in (5, 5, 6))
    assert first == again and first.key == 5
    assert first.entropy != other.entropy and first.epistemic > 0


def test_paths_follow_declared_dependencies_or_are_implausible():
    channels = ["payload_temp", "battery_current", "tracker_stars"]
    graph = Graph.of(simulator.mission(), channels)
    own, far, unreachable = paths(graph, graph.components.index("payload"), {0: 0.5, 1: 0.3, 2: 0.2})
    assert (own.components, own.channels) == (("payload",), (("payload_temp", 0.5),))
    assert (far.components, far.types) == (("payload", "power_bus", "battery"), ("electrical", "electrical"))
    assert far.plausible and not unreachable.plausible


def test_distance_counts_dependencies_downstream_to_the_nearest_alarm():
    graph = Graph.of(simulator.mission(), ["array_current", "battery_temp", "battery_voltage", "tracker_stars"])
    steps = graph.distance(np.array([True, False, False, False]))
    of = dict(zip((*graph.components, *graph.channels), steps, strict=True))
    assert (of["solar_array"], of["attitude_control"], of["star_tracker"]) == (0, 1, 2)
    assert of["battery"] == FAR  # it depends on the array, and cannot disturb it
    assert (of["array_current"], of["battery_temp"]) == (0, FAR)
    assert graph.distance(np.array([False, True, False, False]))[-2] == 1  # a sensor beside the one in alarm


def test_of_two_faults_the_one_near_this_incidents_alarms_gains(model, fly):
    trace, diagnoser = fly(FRICTION, ("latch_up", "computer"))[1].trace, model.diagnoser
    symptoms = diagnoser.extend(diagnoser.open(trace[232:360]), trace[360:])
    odds = []
    for channel in ("wheel_1_power", "computer_current"):
        alarmed = np.array(model.channels) == channel
        found = diagnoser.diagnose(diagnoser.examine(symptoms, alarmed, alarmed & False), diagnoser.start(), 0, False)
        odds.append(found.components["wheel_1"] / found.components["computer"])
    assert odds[0] > 10 * odds[1]


def test_removing_the_evidence_moves_the_posterior_and_removing_other_channels_does_not(model, fly, diagnose):
    trace = fly(FRICTION)[1].trace
    cited = [name for path in diagnose(model.diagnoser, trace).paths for name, _ in path.channels]
    others = [name for name in model.channels if name not in cited][: len(cited)]

    def without(names):
        blanked, gone = deepcopy(trace), np.isin(model.channels, names)
        blanked.measured[:, gone] = np.nan
        return diagnose(model.diagnoser, blanked)

    without_cited, without_others = without(cited), without(others)
    assert without_cited.components.get("wheel_1", 0) < 0.5 < without_others.components["wheel_1"]


def test_two_faults_at_once_get_two_answers(model, fly, diagnose):
    trace = fly(FRICTION, SHORT)[1].trace
    together = diagnose(model.diagnoser, trace)
    assert {cause.component for cause in (together.causes[0], *together.concurrent)} == {"wheel_1", "payload"}
    apart = diagnose(model.diagnoser, trace, elsewhere=["payload_current", "payload_temp"])
    assert apart.causes[0].component == "wheel_1" and "payload" not in [cause.component for cause in apart.concurrent]


def test_a_loud_fault_does_not_hide_a_quiet_one(fly):
    def named(*faults):
        found = fly(*faults)[1].changes[-1].diagnosis
        return [(cause.component, cause.channel) for cause in (found.causes[0], *found.concurrent)]

    loud = ("latch_up", "computer")
    assert [component for component, _ in named(loud, ("bias", "wheel_3_speed"))] == ["computer", "wheel_3"]
    assert named(loud) == [("computer", None)]


def test_a_standing_offset_is_kept_out_of_a_new_incident(model, diagnose):
    old = simulator.Fault("bias", "bus_voltage", start_s=0, size=3)
    new = simulator.Fault("latch_up", "computer", start_s=30 * 3600, size=0.2)
    flight = simulator.simulate(32, seed=4, faults=[old, new])
    state, output = step(model, start(model, "sat"), Batch(flight.telemetry, flight.commands))
    diagnosis_state, onset, diagnoser = state.tracking.diagnosis_state, 30 * 360, model.diagnoser
    assert diagnose(diagnoser, output.trace, diagnosis_state, onset=onset).components["computer"] > 0.8

    def bias_seen(diagnosis_state):
        symptoms = diagnoser.extend(
            diagnoser.open(output.trace[onset - 128 : onset], diagnosis_state), output.trace[onset:]
        )
        return symptoms.sums[:, SERIES.index("others"), model.channels.index("bus_voltage")].sum()

    assert abs(bias_seen(diagnosis_state)) < bias_seen(None) / 5


def test_types_that_the_weights_never_saw_work(model, fly, diagnose, refit):
    renamed = tuple(edge.model_copy(update={"type": f"my {edge.type}"}) for edge in model.mission.dependencies)
    found = diagnose(refit(model.mission.model_copy(update={"dependencies": renamed})), fly(SHORT)[1].trace)
    assert found.components["payload"] > 0.7


def test_with_no_mission_file_each_channel_is_a_component(fly, diagnose, refit):
    found = diagnose(refit(Mission()), fly(("noise", "radio_temp"))[1].trace)
    assert found.causes[0].component == "radio_temp" and found.subsystems == ()


def test_labels_name_the_fault_and_overrule_the_network(model, fly, diagnose, refit):
    # These engineers know what the graph does not say: such symptoms come from the computer.
    seen = [fly(FRICTION, seed=seed, size=0.2) for seed in (21, 22, 23)]
    labelled = [(replace(f.labels[0], component="computer", fault="bad_gains"), out.trace) for f, out in seen]
    taught = refit(model.mission, labelled)
    cause = diagnose(taught, fly(FRICTION, size=0.2)[1].trace).causes[0]
    assert (cause.component, cause.fault) == ("computer", "bad_gains")
    other = diagnose(taught, fly(SHORT)[1].trace).causes[0]
    assert (other.component, other.fault) == ("payload", None)


def test_a_failure_mode_names_the_fault_only_if_its_symptoms_show(model, fly, diagnose):
    modes = tuple(
        FailureMode(name=name, component="payload", symptoms={"payload_current": how})
        for name, how in [("short", "high"), ("open", "low")]
    )
    trace = fly(SHORT)[1].trace

    def leading(*modes):
        revised = model.with_mission(model.mission.model_copy(update={"failure_modes": modes}))
        return diagnose(revised.diagnoser, trace)

    assert leading(*modes).causes[0].fault == "short"
    assert leading(modes[1]).causes[0].fault is None
    assert leading(*modes).entropy < leading().entropy


def test_symptoms_stay_small_and_survive_packing_and_cutting(model, fly):
    diagnoser, trace = unpack(pack(model.diagnoser), diagnosis.Diagnoser), fly(FRICTION)[1].trace
    whole = pieces = diagnoser.open(trace[:128])
    whole = diagnoser.extend(whole, trace[128:])
    for first in range(128, len(trace), 37):
        pieces = unpack(pack(diagnoser.extend(pieces, trace[first : first + 37])), diagnosis.Symptoms)
    assert len(pieces.sums) <= BINS and pieces.frames == whole.frames
    np.testing.assert_allclose(pieces.sums, whole.sums, atol=0.02, rtol=1e-3)


def test_blanks_and_wild_values_give_a_finite_answer(model, fly, diagnose):
    trace = deepcopy(fly(FRICTION)[1].trace)
    blank = np.random.default_rng(0).random(trace.measured.shape) < 0.2
    blank[:, model.channels.index("computer_temp")] = True
    for part in (trace.measured, trace.spread, trace.residuals, trace.scores):
        part[blank] = np.nan
    assert diagnose(model.diagnoser, trace).causes[0].component == "wheel_1"
    trace.measured[500:, model.channels.index("radio_temp")] = 1e30
    assert diagnose(model.diagnoser, trace, onset=0).entropy >= 0
    assert diagnose(model.diagnoser, trace[:1], onset=0).entropy >= 0


@pytest.mark.parametrize(("frames", "channels"), [(12, 1), (40, 3), (300, 400)])
def test_any_size_of_mission_fits(diagnose, frames, channels):
    def trace(values):
        row = np.zeros(len(values))
        residuals = np.stack([values, values, np.diff(values, axis=0, prepend=0)], axis=-1)
        times = np.arange(len(values)) * 10**6
        return Trace(times, values, 0 * values, 1 + 0 * values, values, residuals, values, values[:, :0], row, row, row)

    rng, names = np.random.default_rng(0), [f"c{n}" for n in range(channels)]
    diagnoser = diagnosis.fit(Mission(), names, [trace(rng.normal(size=(frames, channels)))], [], seed=0)
    faulty = rng.normal(size=(100, channels))
    faulty[50:, -1] += 12
    assert next(iter(diagnose(diagnoser, trace(faulty), onset=50).components)) == names[-1]
    # With no dependencies, a channel outside the incident is never a confident cause.
    symptoms, nowhere = (
        diagnoser.extend(diagnoser.open(trace(faulty[:50])), trace(faulty[50:])),
        np.zeros(channels, bool),
    )
    unlinked = diagnoser.diagnose(diagnoser.examine(symptoms, nowhere, nowhere), diagnoser.start(), 0, sample=True)
    assert unlinked.unknown > 0.69 and sum(unlinked.components.values()) + unlinked.unknown <= 1
