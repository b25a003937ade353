import json
import socket
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from satwarden.autonomy.records import Outcome
from satwarden.connectors import webhook
from satwarden.connectors.notifier import Notifier
from satwarden.connectors.webhook import Address
from satwarden.errors import RunError
from satwarden.incident import Action, Incident

START = datetime(2030, 1, 1, tzinfo=UTC)


def incident(number, satellite="sat", **fields):
    usual = {"score": 2, "severity": "warning", "novelty": 0, "regime_confidence": 1, "channels": ["a"]}
    times = {"onset": START, "raised": START, "updated": START}
    return Incident(id=f"{satellite}-{number:04d}", satellite=satellite, **times, **usual | fields)


class Shift:
    """A notifier on a clock that the test moves."""

    def __init__(self, path, receiver):
        self.path, self.receiver, self.now = path, receiver, START
        self.restart()

    def restart(self):
        self.notifier = Notifier(self.path, lambda: self.now)

    def after(self, seconds):
        """The messages of one round, so much later."""
        self.now += timedelta(seconds=seconds)
        self.notifier.deliver()
        requests, self.receiver.requests = self.receiver.requests, []
        return requests

    def events(self, *incidents, **more):
        self.notifier.observe("sat", incidents, **more)
        return [(news["event"], news["incident"]) for request in self.after(60) for news in request.news]


@pytest.fixture
def shift(tmp_path, receiver):
    shift = Shift(tmp_path / "webhook.json", receiver)
    shift.secret = shift.notifier.direct(Address(url=receiver.url))
    assert shift.after(0)[0].news[0]["event"] == "test"
    return shift


def test_the_signature_is_that_of_the_specifications_own_libraries():
    secret, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
    signed = webhook.signature(secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", body)
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_message_is_signed_and_its_text_stays_text(shift):
    shift.notifier.observe("sat", [incident(1, channels=["<!channel> @all"])])
    (request,) = shift.after(60)
    signed = webhook.signature(
        shift.secret, request.headers["webhook-id"], request.headers["webhook-timestamp"], request.body
    )
    assert request.headers["webhook-signature"] == signed
    assert "<" not in request.text and "@all" not in request.text and "<!channel> @all" in request.news[0]["text"]


def test_each_turn_of_an_incident_is_told_once_across_restarts(shift):
    safe_mode = [Action(action="safe_mode", rationale="")]
    assert shift.events(incident(1)) == [("raised", "sat-0001")]
    assert shift.events(incident(1, score=3)) == []
    assert shift.events(incident(1, severity="critical")) == [("critical", "sat-0001")]
    shift.restart()
    assert shift.events(incident(1, actions=safe_mode)) == [("action", "sat-0001")]
    assert shift.events(incident(1, severity="critical")) == []
    over = incident(1, cleared=START), incident(2, cleared=START)
    assert shift.events(*over, incident(3)) == [("raised", "sat-0002"), ("raised", "sat-0003"), ("cleared", "sat-0001")]
    assert shift.events(*over, incident(3, severity="critical"), shelved={"sat-0003"}) == []
    shift.restart()
    assert shift.events(*over) == [("withdrawn", "sat-0003")]
    doubt = [Outcome(incident="sat-0001", order=7, result="in_doubt", account="Rejected.")]
    assert shift.events(*over, outcomes=doubt) == [("escalated", "sat-0001")]
    assert shift.events(*over, outcomes=doubt) == []


def test_a_storm_makes_one_message_with_the_worst_first(shift):
    for number in range(1000):
        name, severity = f"s{number}", "critical" if number == 900 else "warning"
        shift.notifier.observe(name, [incident(1, name, severity=severity)])
    assert shift.after(59) == []
    shift.restart()
    (request,) = shift.after(1)
    assert request.news[0]["satellite"] == "s900" and len(request.news) + request.unlisted == 1000
    assert len(request.body) < 10_000 and shift.after(600) == []


def test_a_failed_message_is_tried_again_unchanged_and_ever_more_slowly(shift, receiver):
    receiver.answers = [(500, {}), (None, {}), (429, {"Retry-After": "120"}), (302, {"Location": "/elsewhere"})]
    shift.notifier.observe("sat", [incident(1)])
    tries = shift.after(60)
    shift.notifier.observe("sat", [incident(1), incident(2)])
    for wait_s in 5, 10, 120, 40:
        assert shift.after(wait_s - 1) == []
        assert "private-part" not in shift.notifier.status.model_dump_json() and shift.notifier.status.problem
        shift.restart()
        tries += shift.after(1)
    assert len(tries) == 5 and len({(each.path, each.headers["webhook-id"], each.body) for each in tries}) == 1
    assert shift.notifier.status.problem is None
    assert shift.after(60)[0].news[0]["incident"] == "sat-0002"


def test_what_could_not_be_delivered_goes_to_the_next_address(shift, receiver):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        shift.notifier.direct(Address(url=f"http://127.0.0.1:{deaf.getsockname()[1]}/"))
        assert shift.events(incident(1)) == []
    assert "cannot be reached" in shift.notifier.status.problem
    shift.notifier.direct(Address(url=receiver.url))
    assert shift.after(0)[0].news[0]["incident"] == "sat-0001"


def test_nothing_is_sent_or_kept_without_an_address_and_a_first_one_hears_no_past(shift, receiver):
    shift.notifier.turn_off()
    shift.restart()
    assert shift.events(incident(1)) == [] and "private-part" not in shift.path.read_text()
    past = [incident(1), incident(2, cleared=START)]
    shift.notifier.direct(Address(url=receiver.url), [("sat", past, [])])
    assert shift.events(*past) == [("test", None)]
    assert shift.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("url", ["", "hook", "file:///hook", "http://name:word@127.0.0.1/"])
def test_only_a_web_address_is_taken(url):
    with pytest.raises(ValidationError):
        Address(url=url)


def test_a_file_of_a_later_format_is_refused(shift):
    shift.path.write_text(json.dumps({"format": 2}))
    with pytest.raises(RunError, match="later release"):
        shift.restart()
