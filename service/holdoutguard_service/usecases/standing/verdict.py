"""Where a holdout or a table stands, in plain words. Every interface shows these sentences."""

from typing import Any

from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.standing import margin_text
from holdoutguard_core.vault.risk import RISK
from holdoutguard_core.wording import counted
from holdoutguard_service.usecases.authentication import VAULT_READERS
from holdoutguard_service.usecases.standing.status import Standing, vault_amount

_RARE_BALANCE = 0.25


def budget(standing: Standing) -> dict[str, Any]:
    """The API's reply."""
    record, account, reader = standing.record, standing.account, standing.reader
    precision = standing.precision if standing.covers_a_certificate(standing.left) else None
    amounts = {
        "total": account.total,
        "spent": account.spent,
        "remaining": standing.left,
        "reserve": account.reserve,
        "vault_bits": vault_amount(record, account) if standing.shows_vault else None,
        "allowance": reader.allowance,
        "allowance_remaining": standing.allowance_left,
        "vault_allowance_bits": reader.vault_allowance,
        "vault_allowance_remaining": standing.vault_allowance_left,
    }
    may_count = reader.role in VAULT_READERS
    return {
        "status": standing.status,
        "verdict": _verdict(standing),
        "notices": standing.past.notices,
        "spending": _spending(standing),
        "unit": record.unit,
        **{name: None if each is None else to_bits(each) for name, each in amounts.items()},
        "margin": precision and precision.margin,
        "margin_metric": precision and precision.metric,
        "margin_of_gain": bool(precision and precision.is_gain),
        "margin_at_worst": bool(precision and precision.at_worst),
        "wear": standing.wear,
        "doubtful": standing.past.doubtful,
        "closed": bool(standing.counts["closing"]),
        "certificates": standing.counts["certificate"] if may_count else None,
        "gates": standing.counts["gate"] if may_count else None,
        "gates_passed": standing.gates_passed if may_count else None,
    }


def _verdict(standing: Standing) -> str:
    """Whether its results hold, what the next could be, and what to do."""
    if standing.record.budget_unit.certifies:
        if not standing.shows_vault:
            return f"Your token can search, but not ask or read the vault. {_may_search(standing)}"
        parts = [_whether_scores_hold(standing), _gates(standing), _next_certificate(standing)]
    else:
        parts = [_whether_discoveries_hold(standing), _next_analysis(standing)]
    return " ".join(filter(None, [*parts, _next_step(standing)]))


def _spending(standing: Standing) -> str:
    """The figures behind the verdict, and what they mean."""
    record, account = standing.record, standing.account
    figures = f"{_shown(account.spent)} of {_shown(account.total)} {record.unit} spent"
    if not record.budget_unit.certifies:
        meaning = "Each analysis takes its allowed share of false discoveries from this budget."
    elif not standing.shows_vault:
        meaning = "Bits measure what answers have told of the labels."
    else:
        which = (
            "Only those about the vault, the rows kept for certificates, widen intervals"
            if record.vault_rows
            else "With no vault, searches' bits widen intervals too"
        )
        so_far = f"{_shown(vault_amount(record, account))} so far"
        meaning = f"Bits measure what answers have told of the labels. {which}: {so_far}."
    allowances = {
        record.unit: (standing.allowance_left, standing.reader.allowance),
        "vault bits": (standing.vault_allowance_left, standing.reader.vault_allowance),
    }
    own = " and ".join(
        f"{_shown(left)} of its {_shown(whole)} {unit}"
        for unit, (left, whole) in allowances.items()
        if left is not None and whole is not None
    )
    return f"{own and f'Your token has {own} left. All tokens together: '}{figures}. {meaning}"


def _may_search(standing: Standing) -> str:
    if standing.status == "retired":
        return "The labels are erased, so the holdout gives no more answers."
    own = standing.allowance_left
    if not standing.covers_a_search(standing.left if own is None else min(own, standing.left)):
        return "What it may spend covers no new search, so ask a custodian for more."
    return "Search for a model, then hand the best one to an analyst."


def _shown(amount: int) -> str:
    bits = to_bits(amount)
    return f"{bits:,.1f}".removesuffix(".0") if bits >= 1 else f"{bits:.3g}"


def _whether_scores_hold(standing: Standing) -> str:
    past, counts = standing.past, standing.counts
    issued = [counted(counts[kind], kind) for kind in ("certificate", "report") if counts[kind]]
    issued += ["final scores"] * counts["closing"]
    listed = " and ".join(filter(None, [", ".join(issued[:-1]), *issued[-1:]]))
    if past.doubtful:
        return f"Its {listed or 'certificates'} may not hold: see the note."
    if not issued:
        return f"It has issued no certificate{' yet' * (standing.status != 'retired')}."
    hold = "holds" if issued in (["1 certificate"], ["1 report"]) else "hold"
    despite = "but read the note" if past.notices else "whatever searches came before"
    confidence = f"{1 - RISK:.0%} confidence" + " in each edition" * (standing.record.edition > 1)
    return f"Its {listed} {hold}, with {confidence}, {despite}."


def _gates(standing: Standing) -> str:
    gates, passed = standing.counts["gate"], standing.gates_passed
    if not gates:
        return ""
    if passed in (0, gates):
        return f"Its {counted(gates, 'gate')} {'passed' if passed else 'did not pass'}."
    return f"Of its {gates:,} gates, {passed:,} passed and {gates - passed:,} did not pass."


def _next_certificate(standing: Standing) -> str:
    precision = standing.precision
    if standing.counts["closing"]:
        return "It was closed with its final scores, and gives no more answers."
    if precision is None:
        return "Its labels are erased, so it gives no more answers."
    if not standing.covers_a_certificate(standing.left):
        return "What is left of its budget covers neither a search nor a certificate."
    if standing.status == "exhausted":
        return "What is left of its budget covers no new search, only a last certificate."
    which = "next" if standing.counts["certificate"] or standing.counts["report"] else "first"
    margin, rare = margin_text(precision.margin), ""
    if precision.share_of_loss:
        share = f"{margin_text(100 * precision.share_of_loss)}%"
        reach = f"about {share} of a model's {precision.metric}, unless its errors have heavy tails"
    elif precision.at_worst:
        reach = f"within {margin} in {precision.metric} at worst"
        if precision.metric == "error" and standing.record.balance <= _RARE_BALANCE:
            rare = " Since a class is rare, AUC and F1 would be less precise."
    else:
        reach = f"about {margin} {'for a gain ' * precision.is_gain}in {precision.metric}"
    too_wide = ", too wide to tell close models apart" * standing.is_coarse
    return f"The {which} certificate would be {reach}{too_wide}.{rare}"


def _whether_discoveries_hold(standing: Standing) -> str:
    if standing.past.doubtful:
        return "Its discoveries may not hold: see the note."
    if not standing.account.spent:
        return "No analysis has been charged, so it has no discovery to report."
    share = f"{100 * to_bits(standing.account.spent):.3g}%"
    caveat = ", but read the note" * bool(standing.past.notices)
    return f"On average, at most {share} of all its discoveries are false{caveat}."


def _next_analysis(standing: Standing) -> str:
    if standing.status == "retired":
        return "Its data is erased, so it gives no more answers."
    if standing.status == "exhausted":
        return "Its budget is spent, and covers no new analysis."
    return f"Further analyses may share the {_shown(standing.left)} alpha that is left."


def _next_step(standing: Standing) -> str:
    status, certifies = standing.status, standing.record.budget_unit.certifies
    if status == "retired":
        return "To go on, seal unseen data."
    if standing.awaits_recount:
        return "Have a custodian run `holdoutguard recount` with what was truly spent."
    own = standing.allowance_left
    if own is not None and own < standing.left and not standing.covers_a_search(own):
        if standing.covers_a_certificate(own):
            return "Your token covers no new search: certify your best model, or ask for another."
        return "Your token's allowance is used up, so ask a custodian for a larger one."
    if not certifies:
        if status == "fresh":
            return "Go on, and report only what is marked as a discovery."
        return "Test new ideas on unseen data, since more budget allows more false discoveries."
    more = "refresh it with new rows" if standing.is_coarse else "have its budget raised"
    if status == "exhausted":
        can_certify = standing.covers_a_certificate(standing.left)
        return f"Certify the best model, then {more}." if can_certify else f"To go on, {more}."
    if standing.past.doubtful:
        return "Rely on a score only if the note cannot affect it, or seal unseen data."
    if standing.is_coarse:
        return (
            "Choose between models with `promote`. For narrower intervals, refresh it with new "
            "rows: more budget will not help."
        )
    if status == "worn":
        return "Most of its first budget is spent, so plan to refresh it with new rows."
    if standing.counts["promotion"]:
        return "Keep using `promote`, and certify the champion when you need a score to report."
    if any(standing.counts.values()):
        return "Keep using it. To choose between retrained models, use `promote`."
    return "Search for a model, then certify the best one."
