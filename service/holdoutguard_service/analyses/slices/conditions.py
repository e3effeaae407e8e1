"""The conditions that define a slice, and how they read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from holdoutguard_core.wire import Label

Operator = Literal["=", "!=", "<", "<=", ">", ">=", "is missing", "is not missing"]


@dataclass(frozen=True)
class Condition:
    """One test of one attribute. A missing value meets only `is missing` and `!=`."""

    attribute: str
    operator: Operator
    value: Label | None = None

    def __str__(self) -> str:
        value = "" if self.value is None else f" {_spell(self.value)}"
        return f"{self.attribute} {self.operator}{value}"

    def negated(self) -> "Condition":
        """The opposite test."""
        return Condition(self.attribute, _OPPOSITE[self.operator], self.value)


_OPPOSITE: dict[Operator, Operator] = {
    "=": "!=",
    "<": ">=",
    "<=": ">",
    "is missing": "is not missing",
    "is not missing": "is missing",
}


def simplify(conditions: Iterable[Condition]) -> list[list[Condition]]:
    """The conditions on each attribute, by its name, without those that others imply."""
    groups: dict[str, list[Condition]] = {}
    for condition in conditions:
        groups.setdefault(condition.attribute, []).append(condition)
    return [_tightest(groups[name]) for name in sorted(groups)]


def describe(conditions: Iterable[Condition]) -> str:
    """The slice in words, such as `age in [40, 50) and sex = Male`."""
    return " and ".join(_describe_group(group) for group in simplify(conditions))


def _tightest(group: list[Condition]) -> list[Condition]:
    if exact := [c for c in group if c.operator in ("=", "is missing")]:
        return exact[:1]
    lower = [c for c in group if c.operator in (">", ">=")]
    upper = [c for c in group if c.operator in ("<", "<=")]
    bounds = sorted(lower, key=_position)[-1:] + sorted(upper, key=_position)[:1]
    if len(bounds) == 2 and bounds[0].value == bounds[1].value:
        return [Condition(bounds[0].attribute, "=", bounds[0].value)]
    return bounds or sorted(group, key=str)


def _position(bound: Condition) -> tuple[Label | None, bool]:
    """Where a bound cuts the number line: just before its value, or just after."""
    return bound.value, bound.operator in (">", "<=")


def _describe_group(group: list[Condition]) -> str:
    if len(group) == 2 and group[0].operator in (">", ">="):
        low, high = group
        opening = "[" if low.operator == ">=" else "("
        closing = "]" if high.operator == "<=" else ")"
        return f"{low.attribute} in {opening}{_spell(low.value)}, {_spell(high.value)}{closing}"
    return " and ".join(map(str, group))


def _spell(value: Label | None) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value) or '""'
