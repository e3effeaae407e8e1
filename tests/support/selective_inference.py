"""Selective inference by brute force, sharing no code with the service."""

import numpy as np
from scipy import stats
from sklearn.linear_model import Lasso


def lasso_choice(x, y, penalty):
    beta = Lasso(penalty / len(y), tol=1e-13, max_iter=10**6, precompute=True).fit(x, y).coef_
    return {int(j): np.sign(beta[j]) for j in np.flatnonzero(beta)}


def forward_choice(x, y, steps, bar=0.0):
    x, chosen = x - x.mean(axis=0), {}
    for _ in range(steps):
        free = [j for j in range(x.shape[1]) if j not in chosen]
        left = x[:, free] - x[:, list(chosen)] @ np.linalg.lstsq(x[:, list(chosen)], x[:, free])[0]
        gains = y @ left / np.linalg.norm(left, axis=0)
        if np.abs(gains).max() <= bar:
            break
        chosen[free[np.abs(gains).argmax()]] = np.sign(gains[np.abs(gains).argmax()])
    return list(chosen.items())


def reference_tails(choose, y, contrast, sigma):
    """Finds the truncation by moving y and selecting again, with no polyhedron at all."""
    error = sigma * np.linalg.norm(contrast)
    direction, estimate, chosen = contrast / (contrast @ contrast) * error, contrast @ y, choose(y)
    limits = []
    for far in (-200.0, 200.0):
        near = 0.0
        for _ in range(30):
            middle = (near + far) / 2
            near, far = (
                (middle, far) if choose(y + middle * direction) == chosen else (near, middle)
            )
        limits.append(near)

    def tails(mean):
        z = (estimate - mean) / error
        law = z, z + limits[0], z + limits[1]
        return stats.truncnorm.cdf(*law), stats.truncnorm.sf(*law)

    return tails
