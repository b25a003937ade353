"""What waits for a person, and what has been done, in plain lines."""

from collections.abc import Iterator

from satwarden.audit import Record
from satwarden.autonomy.authority import ENDORSEMENTS_NEEDED, REASONS, Authority, Option
from satwarden.autonomy.records import Backtest, Endorsement, Held, Intent, Outcome, Proposal, Sampled, Switch, Vote


def status(authority: Authority) -> Iterator[str]:
    ledger = authority.ledger
    if stop := ledger.stop:
        who = "".join(authority.names([stop])) or f"key {stop.key[:16]}"
        yield f"Autonomy was stopped by {who} at {stop.time:%Y-%m-%d %H:%M:%S %Z}. {stop.reason}".strip()
    else:
        alone = ", ".join(str(procedure) for procedure in ledger.policy.procedures if procedure.unattended)
        yield f"May run unattended: {alone or 'nothing'}."
    for incident in ledger.incidents.values():
        if not incident.cleared:
            yield f"{incident.id} is open ({incident.severity}). {incident.actions[0].rationale}"
            yield from (f"  {_standing(option)}" for option in authority.options(incident))
    for order in ledger.orders.values():
        yield f"Order {order.number}: {describe(order.intent)}"
        yield f"  {describe(order.outcome)}" if order.outcome else "  ESCALATED: it is not known whether it was sent."
    if waiting := [name for name in ledger.sampled if name not in ledger.verdicts]:
        yield f"Drawn for review: {', '.join(waiting)}. Give each a verdict with `satwarden feedback`."
    for number, proposal in ledger.proposals.items():
        yield f"Proposal {number}: {_count(authority.endorsers(number), ENDORSEMENTS_NEEDED, 'endorsements')}."
        yield from (f"  {line}" for line in proposed(proposal))
        if len(ledger.policy.approvers) < ENDORSEMENTS_NEEDED:
            yield "  The present policy lists too few approvers to enact it. Put it in the mission file of a new run."


def describe(record: Record) -> str:
    match record:
        case Intent():
            authority = f"approved by {' and '.join(record.approvers)}" if record.approvers else "unattended"
            return f"{record.procedure} for {record.incident}, {authority}, at {record.decided:%Y-%m-%d %H:%M:%S %Z}."
        case Outcome():
            return f"{'ESCALATED' if record.escalates else record.result.capitalize()}: {_account(record)}"
        case Held():
            return f"Held: {record.procedure} for {record.incident}, as {_reasons(record.gates)}."
        case Sampled():
            return f"Drawn for review: {record.incident}."
        case Vote():
            return f"{record.act} {record.procedure} ({', '.join(record.procedure.commands)}) for {record.incident}."
        case Switch():
            return f"{record.act} autonomy."
        case Endorsement():
            return f"endorse proposal {record.proposal}."
    return record.kind


def proposed(proposal: Proposal) -> list[str]:
    return [
        *proposal.changes,
        f"Unattended actions in a backtest of the present policy: {_tally(proposal.before)}.",
        f"Unattended actions in a backtest of the proposed policy: {_tally(proposal.after)}.",
    ]


def _account(outcome: Outcome) -> str:
    return f"order {outcome.order}, for {outcome.incident}. {outcome.account}"


def _standing(option: Option) -> str:
    commands = ", ".join(option.procedure.commands) or "no commands"
    approvals = _count(option.approvers, option.procedure.approvals_needed, "approvals")
    if gates := option.in_the_way or option.bars:
        return f"{option.procedure} ({commands}): {approvals}. Held, as {_reasons(gates)}."
    ready = option.approved or option.planned_unattended
    return f"{option.procedure} ({commands}): {approvals}.{' Ready to send.' if ready else ''}"


def _count(names: tuple[str, ...], needed: int, what: str) -> str:
    return f"{len(names)} of {needed} {what}" + (f" ({', '.join(names)})" if names else "")


def _reasons(gates: tuple[str, ...]) -> str:
    return "; ".join(REASONS[gate] for gate in gates)


def _tally(backtest: Backtest) -> str:
    return f"{backtest.right} right, {backtest.wrong} wrong, {backtest.unjudged} without a verdict"
