"""A plan: what a holdout's answers would be and cost, beside those of the free alternatives."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

from holdoutguard.planning.simulation import POWER, Simulation, SyntheticModel
from holdoutguard_core.log.entries.vault import Certificate, reserve_for
from holdoutguard_core.metrics.grids import Grid, to_angle
from holdoutguard_core.metrics.measuring import LOWER, UPPER
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing import codes, run_code
from holdoutguard_core.vault import counts
from holdoutguard_core.vault.risk import RISK
from holdoutguard_core.vault.terms import Terms


@dataclass(frozen=True)
class Plan:
    """The last of `certificates`, for a score of `value`, and what the last of `gates` detects.

    `margin` is the farther that the interval reaches from `value`, after `disclosed_bits` have
    counted against the vault. A gate passes a true `gain` four times in five; it is infinite if
    none would. All of it takes `needed_bits`, and the holdout has, or would get, `budget_bits`.

    The other margins need no service. `once_margin` is that of all the rows as a test set, and
    `reused_margin` that of half of them, reused with Bonferroni's correction. The `locked_` figures
    cut that half into a test set for each use. A new test set needs `fresh_rows` to match `margin`.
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
    once_margin: float = math.nan
    reused_margin: float = math.nan
    fresh_rows: int = 0

    @property
    def fits_budget(self) -> bool:
        return self.needed_bits <= self.budget_bits

    def __str__(self) -> str:
        vault = f"{self.vault_rows:,} of them in the vault" if self.vault_rows else "with no vault"
        lines = [
            f"{self.rows:,} rows, {vault}.",
            f"{_last('certificate', self.certificates)}: {self.metric} {self.value:.4g} "
            f"±{self.margin:.3g}, 95% interval [{self.low:.4g}, {self.high:.4g}].",
            f"  All the rows as a test set: ±{self.once_margin:.3g}, for one model, once.",
            f"  A locked half, reused: ±{self.reused_margin:.3g}, if its scores steer no model.",
            f"  A locked half, cut into a piece for each use: ±{self.locked_margin:.3g}.",
            f"  Fresh rows for each use: the same margin takes {self.fresh_rows:,} each time.",
        ]
        if self.gain is not None and self.locked_gain is not None:
            lines += [
                f"{_last('gate', self.gates)} detects {_gain(self.gain)}, at a disagreement of "
                f"{self.disagreement:g}.",
                f"  A locked half, cut into a piece for each, detects {_gain(self.locked_gain)}.",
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


def _search_grid(terms: Terms) -> Grid:
    return scale_for(terms.metric, terms.description.summary).grid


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
        first_answer = run_code.worst_first_answer(_search_grid(terms))
        surprise = codes.adaptive(0, self.queries) + first_answer
        return surprise + reserve_for(terms.description, terms.metric)


@dataclass(frozen=True)
class Planner:
    """For a holdout whose next answer has these `terms`, and that has `spent` so much."""

    terms: Terms
    model: SyntheticModel
    use: Use
    spent: int = 0

    def margin(self) -> float:
        simulation = self._before_the_last_answers()
        simulation.gate(min(self.use.gates, 1))
        return self._margin(*self._ends(simulation))

    def plan(self, budget: float) -> Plan:
        use, metric, loss = self.use, self.terms.metric, self.model.loss
        simulation = self._before_the_last_answers()
        disagreement = gain = locked_gain = None
        if use.gates:
            metric.require_loss()
            disagreement = use.disagreement or self.model.usual_disagreement
            rival = self.model.rival(disagreement)
            gain = simulation.next_detectable_gain(rival)
            locked_gain = self._locked_gain(self.model.spread(rival), disagreement)
            most = disagreement if metric.definition.counts_errors else metric.worst_loss
            gain, locked_gain = (each if each <= most else math.inf for each in (gain, locked_gain))
            simulation.gate(1)
        ends, last = self._ends(simulation), simulation.terms
        answers = simulation.spent + int(Certificate.worst_case(last).budget)
        needed = self.spent + self._search_price + max(answers, use.kept_back(self.terms))
        low, high = sorted(map(metric.from_loss, ends))
        return Plan(
            rows=last.description.rows,
            vault_rows=last.description.vault_rows,
            metric=str(metric),
            value=round(metric.from_loss(loss), 15) if metric.perfect else metric.from_loss(loss),
            low=low,
            high=high,
            margin=self._margin(*ends),
            once_margin=self._test_set_margin(self._all_rows, RISK),
            reused_margin=self._test_set_margin(self._all_rows / 2, RISK / self._uses),
            locked_margin=self._test_set_margin(self._locked_rows, RISK / self._uses),
            fresh_rows=self._fresh_rows(self._margin(*ends)),
            certificates=use.certificates,
            gates=use.gates,
            disagreement=disagreement,
            gain=gain,
            locked_gain=locked_gain,
            queries=use.queries,
            corrections=use.corrections,
            disclosed_bits=codes.to_bits(last.wear.amount),
            needed_bits=codes.to_bits(needed),
            budget_bits=budget,
        )

    @property
    def _search_price(self) -> int:
        return self.use.search_price(_search_grid(self.terms), after_other_runs=bool(self.spent))

    def _before_the_last_answers(self) -> Simulation:
        terms = self.terms
        amount = terms.wear.amount + self._search_price * (not terms.has_vault)
        simulation = Simulation(replace(terms, wear=replace(terms.wear, amount=amount)), self.model)
        simulation.certify(self.use.certificates - 1)
        simulation.gate(max(self.use.gates - 1, 0))
        return simulation

    def _ends(self, simulation: Simulation) -> tuple[float, float]:
        loss, (below, above) = self.model.loss, simulation.next_reaches()
        least, most = self.terms.extremes
        return max(loss - below, least), min(loss + above, most)

    def _margin(self, lowest: float, highest: float) -> float:
        return max(self.model.loss - lowest, highest - self.model.loss)

    @property
    def _uses(self) -> int:
        return self.terms.wear.certificates + self.use.certificates + self.use.gates

    @property
    def _all_rows(self) -> float:
        return self.terms.description.effective_rows + self.terms.description.vault_effective_rows

    @property
    def _locked_rows(self) -> float:
        return self._all_rows / 2 / self._uses

    @cached_property
    def _spread(self) -> float:
        return self.model.spread()

    def _test_set_margin(self, rows: float, risk: float) -> float:
        """By the exact binomial for an error rate, and otherwise as a bootstrap would give it."""
        if self.terms.metric.definition.counts_errors:
            angle, whole, nats = to_angle(self.model.loss), max(int(rows), 1), math.log(2 / risk)
            low, high = (
                counts.rate_limit(side, angle, 0.0, whole, nats) for side in (LOWER, UPPER)
            )
            return self._margin(low, high)
        reach = -NormalDist().inv_cdf(risk / 2) * self._spread / math.sqrt(rows)
        return min(reach, self._margin(*self.terms.extremes))

    def _fresh_rows(self, margin: float) -> int:
        def is_enough(rows: int) -> bool:
            return self._test_set_margin(rows, RISK / self._uses) <= margin

        return 1 + bisect_left(range(1, math.ceil(2 * self._all_rows)), True, key=is_enough)

    def _locked_gain(self, spread: float, disagreement: float) -> float:
        """By a one-sided paired z-test, which for an error rate is McNemar's."""
        error = spread / math.sqrt(self._locked_rows) or math.inf
        needed, luck = -NormalDist().inv_cdf(RISK / self._uses), NormalDist().inv_cdf(POWER)
        if self.terms.metric.definition.counts_errors:
            # Its statistic varies less as one model wins more of the disagreements.
            lead = min((needed + luck) * error / disagreement, 1.0)
            luck *= math.sqrt(1 - 0.75 * lead**2)
        return (needed + luck) * error
