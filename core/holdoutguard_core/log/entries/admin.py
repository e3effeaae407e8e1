"""Entries that record what custodians and operators did, and refusals."""

from holdoutguard_core.log.entries.base import LogEntry


class Start(LogEntry):
    name = "start"

    def summary(self) -> str:
        return "the service's first start"


class Reset(LogEntry):
    name = "reset"

    def summary(self) -> str:
        return "replaced the admin token"


class Restore(LogEntry):
    name = "restore"

    def summary(self) -> str:
        return f"restored the backup of {self.details['taken']}"


class Rotation(LogEntry):
    name = "rotation"

    def summary(self) -> str:
        return "rotated the sealing key"


class Budget(LogEntry):
    name = "budget"

    def summary(self) -> str:
        cause = ", as a backup was restored" if "restored_from" in self.details else ""
        return f"from {self.details['before']:,.10g} to {self.details['after']:,.10g}{cause}"


class Token(LogEntry):
    name = "token"

    def summary(self) -> str:
        allowance = self.details["allowance"]
        limited = "" if allowance is None else f", allowance {allowance:g}"
        return f"{self.details['role']} token for {self.details['name']}{limited}"


class Revocation(LogEntry):
    name = "revocation"

    def summary(self) -> str:
        return "of " + ", ".join(each["name"] for each in self.details["tokens"])


class Retire(LogEntry):
    name = "retire"

    def summary(self) -> str:
        return "erased the sealed data"


class Refusal(LogEntry):
    name = "refusal"

    def summary(self) -> str:
        needed, left = self.details["needed"], self.details["remaining"]
        return f"needed {needed:.4g}, with {left:.4g} left ({self.details['scope']})"
