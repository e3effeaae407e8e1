"""The limits on a request and on a holdout, as docs/limits.md states them."""

from holdoutguard_core.limits import *  # noqa: F403
