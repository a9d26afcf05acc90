"""The scores of one question, as plain functions on arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr

Floats = NDArray[np.float64]
ECC_CUTOFF = 0.9


def entropy(weights: ArrayLike) -> float:
    """Of weights in proportion to probabilities. Sorting makes their order irrelevant."""
    ordered = np.sort(np.asarray(weights, dtype=float))
    return float(entr(ordered / ordered.sum()).sum())


def option_entropy(logits: ArrayLike) -> float:
    """PE for multiple choice: the entropy of the softmax over the options."""
    values = np.asarray(logits, dtype=float)
    return entropy(np.exp(values - values.max()))


def semantic_entropy(clusters: ArrayLike, logweights: Floats | None = None) -> float:
    """SE: of the clusters' sizes, or, white-box, of their summed exp(mean log-probability)."""
    weights = None if logweights is None else np.exp(logweights - logweights.max())
    return _settled(entropy(np.bincount(np.asarray(clusters), weights)))


def degree(similarity: Floats) -> float:
    """Deg (Lin, Trivedi and Sun 2024), as are the next two."""
    return _settled(1 - similarity.mean())


def eigenvalue_sum(similarity: Floats) -> float:
    """EigV: a soft count of the meanings."""
    return _settled(np.maximum(0, 1 - np.linalg.eigvalsh(_laplacian(similarity))).sum())


def eccentricity(similarity: Floats) -> float:
    """Ecc: how far the samples' spectral embeddings lie from their centre."""
    values, vectors = np.linalg.eigh(_laplacian(similarity))
    kept = vectors[:, values < ECC_CUTOFF]
    return _settled(np.linalg.norm(kept - kept.mean(axis=0)))


def _laplacian(similarity: Floats) -> Floats:
    scale = similarity.sum(axis=1) ** -0.5
    return np.eye(len(similarity)) - scale[:, None] * similarity * scale


def _settled(score: float | np.floating) -> float:
    """Scores equal in theory must be equal in floats, or rounding picks who is accepted."""
    return round(float(score), 9) + 0.0
