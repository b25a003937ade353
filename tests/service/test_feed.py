import satwarden
from satwarden import audit, runs

FAULTS = [("a", 500, 600), ("d", 1100, 1200)]


def gist(views):
    return [(v["onset"], v["raised"], v["cleared"], v["channels"], v["causes"][0]["component"]) for v in views]


def triaged(bench, frames, commands):
    return gist(each.to_dict() for each in satwarden.triage(frames, bench.model, commands).incidents)


def test_any_batching_gives_the_incidents_of_triage_and_a_run_that_replays(serving, bench):
    frames, commands = bench.frames(1500, FAULTS), bench.commands(20, 700)
    with serving(bench.model) as served:
        served.post("sat", commands, "commands")
        for first, last in [(0, 495), *((n, n + 1) for n in range(495, 520)), (520, 1300), (1300, 1500)]:
            assert served.post("sat", frames[first:last])["intake"]["frames"] == last - first
        found = served.get("/api/satellites/sat/incidents")
        assert [view["id"] for view in found] == ["sat-0001", "sat-0002"]
        assert gist(found) == triaged(bench, frames, commands)
        assert served.admin.post("/api/incidents/sat-0001/acknowledge").json()["status"] == "acknowledged"
        assert served.get("/openapi.json")["paths"]
    run = served.service.folder.satellites / "sat"
    audit.verify(run)
    assert runs.replay(run).frames == 1500
