import itertools
from types import SimpleNamespace

import pandas as pd
import pytest


@pytest.fixture
def split(cli, client, name, tmp_path):
    """Splits a frame by its column y. Each call has a holdout and a folder of its own."""
    numbers = itertools.count()

    def run(frame, *options, refused=False, index=False):
        called = f"{name}-{next(numbers)}"
        source, out = tmp_path / f"{called}.csv", tmp_path / called
        frame.to_csv(source, index=index)
        result = cli("split", source, "--label", "y", "--seal", called, "--out", out, *options)
        assert result.exit_code == (2 if refused else 0), result.output
        if refused:
            assert not list(out.glob("*"))
            return result.stderr
        train, held = (pd.read_csv(out / file) for file in ("train.csv", "holdout.csv"))
        holdout = client.holdout(called)
        return SimpleNamespace(train=train, held=held, holdout=holdout, out=out, said=result.output)

    return run


@pytest.fixture
def frame(rng):
    """Independent rows. `x` tells them apart, and its sign is their label."""
    x = rng.normal(size=1200).round(9)
    return pd.DataFrame({"x": x, "z": rng.normal(size=len(x)), "y": (x > 0).astype(int)})
