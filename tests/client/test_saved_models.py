"""What release 0.2.0 pickled, from a service that had one holdout of 800 rows and one table."""

import pickle
import zipfile

import numpy as np
import pytest
from sklearn.base import clone

from holdoutguard import Metric
from tests.support.sample import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

with zipfile.ZipFile(SAMPLES / "pickles-0.2.0.zip") as archive:
    SAVED = {name.removesuffix(".pkl"): archive.read(name) for name in archive.namelist()}


def load(name):
    if name in ("search", "selector"):  # their pickles do not open in older libraries
        pytest.importorskip("sklearn", "1.9")
        pytest.importorskip("pandas", "3")
    return pickle.loads(SAVED[name])


@pytest.mark.parametrize("name", SAVED)
def test_each_loads_prints_and_can_be_saved_again(name):
    loaded = load(name)

    again = pickle.loads(pickle.dumps(loaded))

    assert (str(again), repr(again)) == (str(loaded), repr(loaded))


@pytest.mark.parametrize("name", ["search", "selector"])
def test_a_fitted_estimator_keeps_its_model_its_certificate_and_its_holdout(name):
    fitted = load(name)

    model = getattr(fitted, "best_estimator_", None) or fitted.estimator_
    assert model.predict(np.zeros((2, model.n_features_in_))).shape == (2,)
    assert fitted.certificate_.low < fitted.certificate_.value < fitted.certificate_.high
    assert fitted.certificate_.model is None
    assert clone(fitted).holdout.description.rows == 800


def test_a_run_keeps_its_metric():
    metric = load("run").metric

    assert (type(metric), metric, metric.to_loss(0.75)) == (Metric, Metric("f1"), 0.25)
