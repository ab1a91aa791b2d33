"""The analyses of the published matrices, each in a few lines of NumPy. A matrix is 121 rates."""

from itertools import combinations

import numpy as np

S, T = (axis.ravel() for axis in np.mgrid[10:-1:-1, 5:16])  # as in the files
R, P = 10, 5
PHENOTYPES = {
    "optimist": (np.sign(R - T) + 1) / 2,
    "pessimist": (np.sign(S - P) + 1) / 2,
    "envious": (S >= T) * 1.0,
    "trustful": np.ones(121),
    "undefined": np.full(121, 0.5),
}


def read(folder):
    files = {"human": "matrix_human.txt", "nash": "matrix_nash.txt"}
    for model in ("llama", "qwen", "mistral"):
        files[model] = f"temperature_ablation/{model}_temp_0.8_mean.txt"
    return {name: np.loadtxt(folder / file).ravel() for name, file in files.items()}


def msd(a, b):
    return np.mean((a - b) ** 2)


def r(a, b):
    """The paper gives the other's mean where one matrix always cooperates."""
    if (a == 1).all() or (b == 1).all():
        return np.mean(a * b)
    return np.corrcoef(a, b)[0, 1]


def w1(a, b):
    return np.mean(abs(np.sort(a) - np.sort(b)))


def mds(matrices):
    """The shares that two dimensions explain, and their Stress-1."""
    distance = np.array([[1 - r(a, b) for a in matrices] for b in matrices])
    square = distance**2
    inner = -(square - square.mean(0) - square.mean(1)[:, None] + square.mean()) / 2
    values, vectors = np.linalg.eigh(inner)
    points = vectors[:, -2:] * np.sqrt(values[-2:])
    flat = np.linalg.norm(points[:, None] - points, axis=2)
    stress = np.sqrt(((distance - flat) ** 2).sum() / square.sum())
    return values[-1] / abs(values).sum(), values[-2] / abs(values).sum(), stress


def mixture(shares):
    return sum(share * PHENOTYPES[name] for name, share in shares.items())


def best_mixture(rates):
    """Least squares with shares that sum to 1, tried on every subset of the phenotypes."""
    fits = []
    for size in range(2, 6):
        for base, *others in combinations(PHENOTYPES.values(), size):
            gaps = np.transpose(others) - base[:, None]
            shares = np.linalg.lstsq(gaps, rates - base)[0]
            if shares.min() >= 0 and shares.sum() <= 1:
                fits.append(base + gaps @ shares)
    return min(fits, key=lambda fit: msd(fit, rates))


def k_means(points, k, starts=100):
    """Lloyd's algorithm: each cluster's share and centre. A gap takes its column's mean."""
    points = np.where(np.isnan(points), np.nanmean(points, axis=0), points)
    rng, results = np.random.default_rng(0), []
    for _ in range(starts):
        centres, before = rng.choice(np.unique(points, axis=0), k, replace=False), None
        while not np.array_equal(centres, before):
            squares = ((points[:, None] - centres) ** 2).sum(axis=2)
            members = np.eye(k)[squares.argmin(axis=1)]
            before, centres = centres, members.T @ points / np.maximum(members.sum(0), 1)[:, None]
        results.append((squares.min(axis=1).sum(), np.column_stack([members.mean(0), centres])))
    return min(results, key=lambda result: result[0])[1]
