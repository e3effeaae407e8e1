import itertools
import shlex
from types import SimpleNamespace

import pandas as pd
import pytest


@pytest.fixture
def split(cli, client, name, tmp_path):
    """Splits a frame, or a file, by its column y. Each call has a folder of its own.

    Unless it is to be split `again`, or as a `refresh`, this test's earlier splits are set aside.
    """
    numbers, made = itertools.count(), []

    def run(frame, *options, refused=False, index=False, again=False, refresh=None):
        called = f"{name}-{next(numbers)}"
        source, out = tmp_path / f"{called}.csv", tmp_path / called
        if isinstance(frame, pd.DataFrame):
            frame.to_csv(source, index=index)
        else:
            source = frame
        while made and not (again or refresh):
            made.pop().retire()
        if next(tmp_path.glob("*/train.*"), None) and not (again or refresh):
            options += ("--override", "earlier", "--override", "duplicate")
        target = ("--refresh", refresh.holdout.name) if refresh else ("--seal", called)
        result = cli("split", source, "--label", "y", *target, "--out", out, *options)
        assert result.exit_code == (2 if refused else 0), result.output
        if refused:
            assert not list(out.glob("*"))
            return result.stderr
        read = pd.read_csv if source.suffix == ".csv" else pd.read_parquet
        train, held = (read(out / f"{side}{source.suffix}") for side in ("train", "holdout"))
        holdout = client.holdout(target[1])
        made.extend([] if refresh else [holdout])
        return SimpleNamespace(
            train=train, held=held, holdout=holdout, out=out, output=result.output
        )

    def as_advised(frame, *options):
        """Is refused, and then goes on as the refusal's last line says."""
        refusal = run(frame, *options, refused=True)
        done = run(frame, *options, *shlex.split(refusal.partition("is to add: ")[2]))
        done.refusal = refusal
        return done

    run.as_advised = as_advised
    return run


@pytest.fixture
def frame(rng):
    """Independent rows. `x` tells them apart, and its sign is their label."""
    x = rng.normal(size=1200).round(9)
    return pd.DataFrame({"x": x, "z": rng.normal(size=len(x)), "y": (x > 0).astype(int)})
