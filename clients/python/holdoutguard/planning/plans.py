"""A plan: what a holdout's answers would be and cost, beside those of a locked split."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

from holdoutguard.planning.simulation import POWER, Rehearsal
from holdoutguard.planning.synthetic_rows import StandIn
from holdoutguard_core.bounds.base import Risk
from holdoutguard_core.bounds.binomial import Binomial
from holdoutguard_core.log.entries.vault import Certificate, reserve_for
from holdoutguard_core.metrics.grids import Grid
from holdoutguard_core.pricing import codes, run_code
from holdoutguard_core.vault.terms import RISK, Terms

_SAME_MARGIN = 1.02


@dataclass(frozen=True)
class Plan:
    """The last of `certificates`, for a score of `value`, and what the last of `gates` detects.

    `margin` is the farther that the interval reaches from `value`, after `disclosed_bits` have
    counted against the vault. A gate passes a true `gain` four times in five; it is infinite if
    none would. The `locked_` figures are those of half the rows, cut into a test set for each use.
    All of it takes `needed_bits`, and the holdout has, or would get, `budget_bits`.
    """

    rows: int
    vault_rows: int
    metric: str
    value: float
    low: float
    high: float
    margin: float
    locked_margin: float
    certificates: int
    gates: int
    disagreement: float | None
    gain: float | None
    locked_gain: float | None
    queries: int
    corrections: int
    disclosed_bits: float
    needed_bits: float
    budget_bits: float

    @property
    def fits_budget(self) -> bool:
        return self.needed_bits <= self.budget_bits

    def __str__(self) -> str:
        vault = f"{self.vault_rows:,} of them in the vault" if self.vault_rows else "with no vault"
        lines = [
            f"{self.rows:,} rows, {vault}.",
            f"{_last('certificate', self.certificates)}: {self.metric} {self.value:.4g} "
            f"±{self.margin:.3g}, 95% interval [{self.low:.4g}, {self.high:.4g}].",
            f"  A locked split: ±{self.locked_margin:.3g}, "
            f"{_compared(self.locked_margin, self.margin)}.",
        ]
        if self.gain is not None and self.locked_gain is not None:
            lines += [
                f"{_last('gate', self.gates)} detects {_gain(self.gain)}, at a disagreement of "
                f"{self.disagreement:g}.",
                f"  A locked split: {_gain(self.locked_gain)}.",
            ]
        fit = "within" if self.fits_budget else "more than"
        search = f"With {self.queries:,} queries ({self.corrections:,} corrected), it"
        lines.append(
            f"{search if self.queries else 'It'} needs {self.needed_bits:,.0f} bits, "
            f"{fit} the budget of {self.budget_bits:,.0f}."
        )
        return "\n".join(lines)


def _last(noun: str, count: int) -> str:
    return f"The next {noun}" if count == 1 else f"The last of {count:,} {noun}s"


def _gain(gain: float) -> str:
    return f"a gain of {gain:.2g}" if math.isfinite(gain) else "no gain"


def _compared(theirs: float, ours: float) -> str:
    if theirs * _SAME_MARGIN < ours:
        return "which is tighter"
    return f"{theirs / ours:.2f} times as wide" if ours * _SAME_MARGIN < theirs else "the same"


@dataclass(frozen=True)
class Use:
    """What is yet to be asked of a holdout: a search, `bits` of other searching, and answers."""

    queries: int
    corrections: int
    bits: float
    certificates: int
    gates: int
    disagreement: float | None

    def search_price(self, grid: Grid, *, after_other_runs: bool) -> int:
        """At most. The adaptive code's total does not depend on the order of the outcomes."""
        other = codes.to_amount(self.bits)
        if not self.queries:
            return other
        nats = math.lgamma(self.queries + 1) + sum(
            math.lgamma(0.5) - math.lgamma(count + 0.5)
            for count in (self.corrections, self.queries - self.corrections)
        )
        outcomes = codes.to_amount(nats / math.log(2)) + self.queries  # each price is rounded up
        cell = codes.worst_cell(grid.cells)
        wrong_prior = run_code.worst_first_answer(grid) - cell - codes.uniform(2)
        return other + outcomes + self.corrections * cell + wrong_prior * after_other_runs

    def kept_back(self, terms: Terms) -> int:
        """What must be left after the search, since each query must cover its worst case."""
        if not self.queries:
            return 0
        surprise = codes.adaptive(0, self.queries) + run_code.worst_first_answer(terms.scale.grid)
        return surprise + reserve_for(terms.description, terms.metric)


@dataclass(frozen=True)
class Forecast:
    """For a holdout whose next answer has these `terms`, and that has `spent` so much."""

    terms: Terms
    stand_in: StandIn
    use: Use
    spent: int = 0

    def margin(self) -> float:
        rehearsal = self._before_the_last_answers()
        rehearsal.gate(min(self.use.gates, 1))
        return self._margin(*self._ends(rehearsal))

    def plan(self, budget: float) -> Plan:
        use, metric, loss = self.use, self.terms.metric, self.stand_in.loss
        rehearsal = self._before_the_last_answers()
        disagreement = gain = locked_gain = None
        if use.gates:
            disagreement = use.disagreement or self.stand_in.usual_disagreement
            rival = self.stand_in.rival(disagreement)
            gain = rehearsal.next_detectable_gain(rival)
            locked_gain = self._locked_gain(self.stand_in.spread(rival), disagreement)
            most = disagreement if metric.definition.counts_errors else metric.worst_loss
            gain, locked_gain = (each if each <= most else math.inf for each in (gain, locked_gain))
            rehearsal.gate(1)
        ends, last = self._ends(rehearsal), rehearsal.terms
        answers = rehearsal.spent + Certificate.worst_case(last, guided=last.has_vault)
        needed = self.spent + self._search_price + max(answers, use.kept_back(self.terms))
        low, high = sorted(map(metric.from_loss, ends))
        return Plan(
            rows=last.description.rows,
            vault_rows=last.description.vault_rows,
            metric=metric.name,
            value=round(metric.from_loss(loss), 15) if metric.perfect else metric.from_loss(loss),
            low=low,
            high=high,
            margin=self._margin(*ends),
            locked_margin=self._locked_margin(),
            certificates=use.certificates,
            gates=use.gates,
            disagreement=disagreement,
            gain=gain,
            locked_gain=locked_gain,
            queries=use.queries,
            corrections=use.corrections,
            disclosed_bits=codes.to_bits(last.vault_amount),
            needed_bits=codes.to_bits(needed),
            budget_bits=budget,
        )

    @property
    def _search_price(self) -> int:
        return self.use.search_price(self.terms.scale.grid, after_other_runs=bool(self.spent))

    def _before_the_last_answers(self) -> Rehearsal:
        terms = self.terms
        amount = terms.vault_amount + self._search_price * (not terms.has_vault)
        rehearsal = Rehearsal(replace(terms, vault_amount=amount), self.stand_in)
        rehearsal.certify(self.use.certificates - 1)
        rehearsal.gate(max(self.use.gates - 1, 0))
        return rehearsal

    def _ends(self, rehearsal: Rehearsal) -> tuple[float, float]:
        loss, (below, above) = self.stand_in.loss, rehearsal.next_reaches()
        return max(loss - below, 0.0), min(loss + above, self.terms.metric.worst_loss)

    def _margin(self, lowest: float, highest: float) -> float:
        return max(self.stand_in.loss - lowest, highest - self.stand_in.loss)

    @property
    def _locked_sets(self) -> int:
        return self.terms.number - 1 + self.use.certificates + self.use.gates

    @property
    def _locked_rows(self) -> float:
        described = self.terms.description
        rows: float = described.effective_rows + described.vault_effective_rows
        return rows / 2 / self._locked_sets

    def _locked_margin(self) -> float:
        """By the exact binomial for an error rate, and otherwise as a bootstrap would give it."""
        loss, risk = self.stand_in.loss, RISK / 2 / self._locked_sets
        if self.terms.metric.definition.counts_errors:
            bound = Binomial(loss, max(int(self._locked_rows), 1))
            ends = bound.interval(Risk(-math.log(risk)), None)
            return self._margin(ends.low, ends.high)
        reach = -NormalDist().inv_cdf(risk) * self.stand_in.spread() / math.sqrt(self._locked_rows)
        return min(reach, self._margin(0.0, self.terms.metric.worst_loss))

    def _locked_gain(self, spread: float, disagreement: float) -> float:
        """By a one-sided paired z-test, which for an error rate is McNemar's."""
        error = spread / math.sqrt(self._locked_rows) or math.inf
        needed, luck = -NormalDist().inv_cdf(RISK / self._locked_sets), NormalDist().inv_cdf(POWER)
        if self.terms.metric.definition.counts_errors:
            # Its statistic varies less as one model wins more of the disagreements.
            lead = min((needed + luck) * error / disagreement, 1.0)
            luck *= math.sqrt(1 - 0.75 * lead**2)
        return (needed + luck) * error
