"""The entries of a table's analyses."""

from holdoutguard_core.log.entries.base import Details, Discrepancy, History, LogEntry
from holdoutguard_core.pricing import codes
from holdoutguard_core.wording import counted


class _PaidQuestions(set[tuple[str, str]]):
    """The kind and id of each analysis that was paid for."""


class Analysis(LogEntry):
    """It costs its α once, and the same question is then free."""

    @staticmethod
    def worst_case(alpha: float) -> int:
        return codes.to_amount(alpha)

    def price(self, history: History) -> int:
        paid, question = history.kept(_PaidQuestions), (self.name, self.details["id"])
        if "alpha" in self.details:
            paid.add(question)
        elif question not in paid:
            raise Discrepancy("it was free, and repeats no analysis that was paid for")
        return self.worst_case(self.details.get("alpha", 0))

    @staticmethod
    def resume(history: History, upgrade: Details) -> None:
        history.kept(_PaidQuestions).update(map(tuple, upgrade.get("paid", ())))


class Exploration(Analysis):
    name = "exploration"

    def summary(self) -> str:
        found, pairs = self.details["discoveries"], counted(self.details["pairs"], "pair")
        return f"{found:,} of {pairs} found for {', '.join(self.details['outcomes'])}"


class Expansion(Analysis):
    name = "expansion"

    def summary(self) -> str:
        return f"opened {self.details['group']}"


class Inference(Analysis):
    name = "inference"

    def summary(self) -> str:
        details, selected = self.details, self.details["coefficients"]
        found = sum(each["discovery"] for each in selected)
        chose = f"{details['method']} chose {len(selected):,}"
        return f"{details['outcome']}: {chose}; {found:,} held up"


class PermutationTest(Analysis):
    name = "permutation_test"

    def summary(self) -> str:
        details = self.details
        return f"{details['outcome']}: error {details['error']:.4g}, p = {details['p_value']:.3g}"
