"""The entry of a certificate."""

from holdoutguard_core import certificates
from holdoutguard_core.bounds import divergence
from holdoutguard_core.log.entries.base import (
    Discrepancy,
    History,
    LogEntry,
    require_cell_value,
    same,
)
from holdoutguard_core.metrics import SCORERS
from holdoutguard_core.pricing import codes


class Certificate(LogEntry):
    name = "certificate"

    def summary(self) -> str:
        details = self.details
        low = "-inf" if details["low"] is None else f"{details['low']:.4g}"
        return f"{details['metric']} {details['value']:.4g} in [{low}, {details['high']:.4g}]"

    def price(self, history: History) -> int:
        details, bits = self.details, codes.to_bits(history.spent)
        history.certificates += 1
        if (details["number"], details["disclosed_bits"]) != (history.certificates, bits):
            raise Discrepancy(
                f"it claims to be number {details['number']} after {details['disclosed_bits']} "
                f"bits, and is number {history.certificates} after {bits}"
            )
        metric, scale = history.scale(details)
        require_cell_value(details, metric, scale, details["cell"])
        if not SCORERS[scale.loss].compound:  # a compound interval needs the labels
            slack = divergence.slack(bits, history.certificates)
            losses = certificates.cell_interval(scale, details["cell"], slack)
            low, high = sorted(map(metric.from_loss, losses))
            if not (same(details["low"], low) and same(details["high"], high)):
                raise Discrepancy(f"its interval should be [{low:.6g}, {high:.6g}]")
        return certificates.certificate_price(scale)
