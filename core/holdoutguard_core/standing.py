"""How the web pages and the command line both show a holdout's description and its budget."""

from collections.abc import Iterable, Mapping
from typing import Any

from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.wording import counted

Reply = Mapping[str, Any]

CONDITIONS = {
    "doubtful": "Its scores may not hold. Read its note.",
    "exhausted": "No new search can start. Open ones may go on.",
    "worn": "Intervals are wide, or little budget is left.",
    "fresh": "Precise, with budget to spare.",
    "closed": "It has given its final scores.",
    "retired": "The data is erased, and the log stays.",
}
"""What each means, the most urgent first."""


def condition(budget: Reply) -> str:
    """The word to show: the status, unless the holdout is closed or its scores may not hold."""
    return next((word for word in ("doubtful", "closed") if budget[word]), budget["status"])


def by_urgency(described: Iterable[Reply]) -> list[Reply]:
    """Holdouts in the order of their conditions, and then of their names."""
    order = list(CONDITIONS)
    return sorted(described, key=lambda it: (order.index(condition(it["budget"])), it["name"]))


def margin_text(margin: float) -> str:
    """Two digits are all that a forecast is worth."""
    rounded = float(f"{margin:.2g}")
    return f"±{rounded:,.0f}" if 10 <= rounded < 1e12 else f"±{rounded:g}"


def next_certificate(budget: Reply) -> tuple[str, ...]:
    """Its margin and its metric, or nothing where the holdout is spent."""
    if budget["margin"] is None or budget["status"] == "exhausted":
        return ()
    if budget["margin_at_worst"] and METRICS[budget["margin_metric"]].definition.relative:
        return "", "depends on the model"
    gain = "gain in " * budget["margin_of_gain"]
    at_worst = ", at worst" * budget["margin_at_worst"]
    return margin_text(budget["margin"]), f"{gain}{budget['margin_metric']}{at_worst}"


def contents(description: Reply) -> str:
    """What is sealed, and how much of it is in the vault."""
    rows, groups, in_vault = (description[name] for name in ("rows", "groups", "vault_rows"))
    text = f"{description['task']}, {counted(rows, 'row')}"
    if description["edition"] > 1:
        text = f"edition {description['edition']}: {text}"
    if groups:
        text += f" in {counted(groups, 'group')}"
    if in_vault:
        return f"{text}, {in_vault:,} of them ({in_vault / rows:.0%}) in the vault"
    return text if description["budget"]["vault_bits"] is None else f"{text}, no vault"


def about_tokens(total: Reply) -> str:
    """What to say beside a spender's name, if it stands for several tokens or a revoked one."""
    tokens, revoked = total["tokens"], total["revoked"]
    if tokens > 1:
        return f"{tokens:,} tokens" + (f", {revoked:,} revoked" if revoked else "")
    return "revoked" if revoked else ""
