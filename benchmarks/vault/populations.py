"""Real rows with 100 models of rising quality. Holdouts are drawn from them: the truth is known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import load_diabetes, load_digits
from statsmodels.datasets import randhie

from holdoutguard_core.metrics.metric import METRICS

MODELS = 100


@dataclass(frozen=True)
class Population:
    """`outputs` holds each model's predictions, and `chances` each row's of being drawn."""

    name: str
    metrics: tuple[str, ...]
    labels: np.ndarray
    outputs: np.ndarray
    chances: np.ndarray

    def predictions(self, model, metric):
        output = self.outputs[model]
        if METRICS[metric].takes != "labels":
            return output
        return output.argmax(axis=1) if output.ndim == 2 else (output > 0.5).astype(int)


def _fitted(name, metrics, X, y, training_rows):
    """Each night's model is trained anew, on more rows and for more rounds than the last."""
    order = np.random.default_rng(0).permutation(len(y))
    train, rest = order[:training_rows], order[training_rows:]
    classifies, outputs = METRICS[metrics[0]].task == "classification", []
    for night in range(MODELS):
        rows = train[: round(training_rows * (0.5 + night / (2 * MODELS)))]
        settings = {"n_estimators": 30 + night // 3, "num_leaves": 15, "colsample_bytree": 0.7}
        model = (LGBMClassifier if classifies else LGBMRegressor)(
            **settings, random_state=night, verbose=-1, n_jobs=1
        ).fit(X.iloc[rows], y[rows])
        output = model.predict_proba(X.iloc[rest]) if classifies else model.predict(X.iloc[rest])
        outputs.append(output[:, 1] if output.shape[1:] == (2,) else output)
    return Population(name, metrics, y[rest], np.array(outputs), np.full(len(rest), 1 / len(rest)))


def load(folder):
    adult = pd.read_csv(folder / "adult.csv.gz")
    adult = adult.apply(
        lambda each: each if each.dtype.kind in "if" else each.factorize(sort=True)[0]
    )
    two_classes = ("error", "log_loss", "brier", "f1", "roc_auc", "balanced_accuracy")
    others = ("precision", "recall", "mcc", "average_precision")
    income = _fitted(
        "adult", two_classes + others, adult.drop(columns="label"), adult.label.to_numpy(), 8000
    )
    rare = np.where(income.labels, 0.015 / income.labels.sum(), 0.985 / (1 - income.labels).sum())
    numbers, visits = ("rmse", "mae", "r2"), randhie.load_pandas()
    digits, diabetes = (
        each(return_X_y=True, as_frame=True) for each in (load_digits, load_diabetes)
    )
    many_classes = ("error", "log_loss", "balanced_accuracy", "f1_macro", "roc_auc")
    return [
        income,
        replace(income, name="adult, 1.5% positives", metrics=("roc_auc",), chances=rare),
        _fitted("digits", many_classes, digits[0], digits[1].to_numpy(), 500),
        _fitted("adult, age", numbers, adult.drop(columns="age"), 1.0 * adult.age.to_numpy(), 8000),
        _fitted("diabetes", numbers, diabetes[0], diabetes[1].to_numpy(), 200),
        _fitted(
            "doctor visits, heavy tails", numbers, visits.exog, 1.0 * visits.endog.to_numpy(), 8000
        ),
    ]
