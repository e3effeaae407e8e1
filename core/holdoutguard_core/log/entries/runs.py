"""The entries of a run: its start, and its calibrations, queries and steps."""

from dataclasses import dataclass, field

from holdoutguard_core.log.entries.base import (
    Details,
    Discrepancy,
    History,
    LogEntry,
    require_cell_value,
)
from holdoutguard_core.metrics.names import Metric
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.run_code import RunCode
from holdoutguard_core.wording import counted


@dataclass
class _Run:
    metric: Metric
    scale: Scale
    code: RunCode = field(default_factory=RunCode)

    def price(self, answer: Details) -> int:
        if answer["source"] == "estimate":
            return self.code.stand()
        estimate, cell = answer.get("estimate"), answer["cell"]
        if answer.get("improved") is False:
            cost, cell = self.code.stand(), self.code.last_cell
        else:
            claimed = None if estimate is None else self.metric.to_loss(estimate)
            cost = self.code.reveal(self.scale.grid, cell, claimed)
        require_cell_value(answer, self.metric, self.scale, cell)
        return cost


class _Runs(dict[str | None, _Run]):
    """Each run so far, by name."""


class RunStart(LogEntry):
    name = "run"

    def summary(self) -> str:
        return f"started {self.details['mechanism']} on {self.details['metric']}"

    def price(self, history: History) -> int:
        # An expired run starts anew under its old name.
        history.kept(_Runs)[self.run] = _Run(*history.scale(self.details))
        return 0


class Calibration(LogEntry):
    name = "calibration"

    def summary(self) -> str:
        return "disclosed nothing"


class Query(LogEntry):
    name = "query"

    def summary(self) -> str:
        answers = self.details["answers"]
        if len(answers) == 1:
            said = _describe(answers[0])
        else:
            corrected = sum(answer["source"] == "holdout" for answer in answers)
            said = f"{counted(len(answers), 'answer')}, {corrected:,} from the holdout"
        return said + ("; cut short" if "cut_short" in self.details else "")

    def price(self, history: History) -> int:
        return sum(map(history.kept(_Runs)[self.run].price, self.details["answers"]))


class Step(LogEntry):
    name = "step"

    def summary(self) -> str:
        winner = self.details
        if winner["index"] is None:
            return f"none of {counted(winner['candidates'], 'candidate')} passed"
        return f"rank {winner['rank']:,} of {winner['candidates']:,} won; {_describe(winner)}"

    def price(self, history: History) -> int:
        winner, run = self.details, history.kept(_Runs)[self.run]
        cost = codes.rank(winner["rank"], winner["contenders"])
        if "vetoed" not in winner:
            return cost + run.price(winner)
        if winner["source"] != "estimate":
            raise Discrepancy("it holds a holdout value, which such a step does not disclose")
        return cost


def _describe(answer: Details) -> str:
    if answer["source"] == "estimate":
        return f"estimate {answer['value']:.4g} stands"
    if "improved" in answer:
        return f"{'new best' if answer['improved'] else 'best is still'} {answer['value']:.4g}"
    return f"estimate {answer['estimate']:.4g} corrected to {answer['value']:.4g}"
