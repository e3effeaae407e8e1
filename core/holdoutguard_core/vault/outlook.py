"""How precise a holdout's next certificate will be. It uses nothing secret."""

import math

from holdoutguard_core.vault.certificate_code import Disclosure, Layout
from holdoutguard_core.vault.terms import Terms


def next_error_margin(terms: Terms, error: float = 0.5) -> float:
    """Half the width of an error's interval. With groups or weights, it is an estimate."""
    as_plain = {"weighted": False, "groups": 0, "vault_rows": 0, "rows": math.ceil(terms.rows)}
    plain = Terms({**terms.description, **as_plain}, terms.metric, memory=terms.memory)
    layout = Layout(plain, Disclosure())
    low, high = layout.exact_interval(layout.to_axis(error), terms.nats(1.0))
    return (high - low) / 2
