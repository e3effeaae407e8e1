"""The entries of a run: its start, and its calibrations, queries and steps."""

from collections import Counter

from holdoutguard_core.log.entries.base import Details, Discrepancy, History, LogEntry, same
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.run_history import RunHistory
from holdoutguard_core.wording import counted


class _Runs(dict[str | None, RunHistory]):
    """Each run so far, by name."""


class _AnswerCounts(Counter[tuple[str, bool]]):
    """For each mechanism, how many answers stood (False) and how many were reveals (True)."""


class RunStart(LogEntry):
    name = "run"

    def summary(self) -> str:
        return f"started {self.details['mechanism']} on {Metric.from_log(self.details)}"

    def price(self, history: History) -> int:
        counts = history.kept(_AnswerCounts)
        run = RunHistory(*history.scale(self.details), self.details)
        # Other runs may have gone on between reading the counts and logging this entry.
        for revealed, count in zip((False, True), run.code.prior, strict=True):
            if not 0 <= count <= counts[run.mechanism, revealed]:
                raise Discrepancy("its prior counts answers that were never given")
        # An expired run starts anew under its old name.
        history.kept(_Runs)[self.run] = run
        _follow_share(run, self.details)
        return 0

    @staticmethod
    def resume(history: History, upgrade: Details) -> None:
        for name, public in upgrade.get("runs", {}).items():
            settings = public["settings"]
            history.kept(_Runs)[name] = RunHistory(*history.scale(settings), settings, public)


class Calibration(LogEntry):
    name = "calibration"

    def summary(self) -> str:
        return "disclosed nothing"


class Query(LogEntry):
    name = "query"

    def summary(self) -> str:
        answers = self.details["answers"]
        if len(answers) == 1:
            told = _describe(answers[0])
        else:
            corrected = sum(answer["source"] == "holdout" for answer in answers)
            told = f"{counted(len(answers), 'answer')}, {corrected:,} from the holdout"
        return told + ("; cut short" if "cut_short" in self.details else "")

    def price(self, history: History) -> int:
        run = history.kept(_Runs)[self.run]
        cost = sum(_reprice(each, run, history, in_query=True) for each in self.details["answers"])
        _follow_share(run, self.details)
        return cost

    @staticmethod
    def worst_case(run: RunHistory) -> int:
        """The most that the run's next answer can cost, unless its `ranking` prices that."""
        return run.code.worst(codes.worst_cell(run.scale.grid.cells))


class Step(LogEntry):
    name = "step"

    def summary(self) -> str:
        winner = self.details
        if "rank" not in winner:
            return f"best of {counted(winner['candidates'], 'candidate')}: {_describe(winner)}"
        if winner["index"] is None:
            return f"none of {counted(winner['candidates'], 'candidate')} passed"
        return f"rank {winner['rank']:,} of {winner['candidates']:,} won; {_describe(winner)}"

    def price(self, history: History) -> int:
        winner, run = self.details, history.kept(_Runs)[self.run]
        if "rank" not in winner:
            if winner["index"] not in (
                [None] if winner["cell"] is None else range(winner["candidates"])
            ):
                raise Discrepancy("it names a winner that was not paid for")
            cost = _reprice(winner, run, history, in_query=False)
            _follow_share(run, winner)
            return cost
        cost = run.code.rank(winner["rank"], winner["contenders"])
        if not run.takes.vetoes:
            return cost + _reprice(winner, run, history, in_query=False)
        if winner["source"] != "estimate":
            raise Discrepancy("it holds a holdout value, which such a step does not disclose")
        return cost

    @staticmethod
    def worst_case(run: RunHistory, contenders: int) -> int:
        value = 0 if run.takes.vetoes else Query.worst_case(run)
        return run.code.worst_rank(contenders) + value


def _follow_share(run: RunHistory, details: Details) -> None:
    """Any share gives valid prices, since it holds only for later entries."""
    run.ranking.frugal_after_bits = details.get("frugal_after_bits", run.ranking.frugal_after_bits)


def _reprice(logged: Details, run: RunHistory, history: History, *, in_query: bool) -> int:
    """Give the answer again, as the service gave it."""
    counts = history.kept(_AnswerCounts)
    if logged["source"] == "estimate":
        counts[run.mechanism, False] += 1
        return run.stand(in_query=in_query)
    if logged["cell"] is not None and logged["cell"] not in range(run.scale.grid.cells):
        raise Discrepancy(f"its grid has no cell {logged['cell']}")
    if "estimate" in logged:
        counts[run.mechanism, True] += 1
        cost, answer = run.correct(logged["estimate"], logged["cell"], in_query=in_query)
    elif run.takes.estimates == "optional":
        terms = run.ranking.terms(run.scale.grid, logged.get("candidates"))
        if logged.get("frugal", False) != terms.frugal:
            raise Discrepancy("its `frugal` does not follow from what the run had spent")
        cost, answer = run.rank(terms, logged["cell"], improved=logged["improved"])
    else:
        counts[run.mechanism, logged["improved"]] += 1
        cost, answer = run.report_best(logged["cell"] if logged["improved"] else None)
    # A finer value would say more than was charged for.
    if logged["cell"] != answer["cell"] or not same(logged["value"], answer["value"]):
        raise Discrepancy(f"its value {logged['value']} is not that of its cell, {answer['cell']}")
    return cost


def _describe(answer: Details) -> str:
    if answer["source"] == "estimate":
        shift = answer.get("shift", 0)
        shifted = f", shifted by {shift:+.3g}" if shift else ""
        return f"estimate {answer['value'] - shift:.4g} stands{shifted}"
    if answer["cell"] is None:
        return "no new best"
    if "improved" in answer:
        return f"{'new best' if answer['improved'] else 'no new best;'} {answer['value']:.4g}"
    return f"estimate {answer['estimate']:.4g} corrected to {answer['value']:.4g}"
