import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame(rng):
    """Sleep drives mood and tiredness; sport and the city do nothing."""
    rows = 120
    sleep = rng.normal(size=rows)
    mood = sleep + 0.7 * rng.normal(size=rows)
    return pd.DataFrame(
        {
            "hours": 7 + sleep + 0.4 * rng.normal(size=rows),
            "rested": sleep + 0.4 * rng.normal(size=rows),
            "walks": rng.normal(size=rows),
            "swims": rng.normal(size=rows),
            "city": rng.permutation(np.resize(["Oslo", "Lima", "Pune"], rows)),
            "constant": 1.0,
            "mood": mood,
            "tired": np.where(sleep < 0, "yes", "no"),
        }
    )


@pytest.fixture
def table(client, name, frame):
    return client.seal_table(name, frame)
