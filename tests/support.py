"""Inputs that tests of several layers share."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def real_data(relative):
    """The path of a file of public data that is too large to ship."""
    if not os.environ.get("PCAMETHODS_DATA"):
        pytest.skip("PCAMETHODS_DATA does not name the folder of real data")
    return Path(os.environ["PCAMETHODS_DATA"], relative)


def real_table(name):
    return pd.read_csv(real_data(f"tables/{name}.tsv.gz"), sep="\t", index_col=0)


def low_rank(n=60, d=12, rank=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    signal = (rng.normal(size=(n, rank)) * np.linspace(2, 1, rank)) @ rng.normal(size=(rank, d))
    return signal + noise * rng.normal(size=(n, d)) + rng.normal(size=d)


def with_gaps(values, share=0.1, seed=1):
    """A copy with random gaps, and none on the diagonal, so that no row or column is empty."""
    hidden = np.random.default_rng(seed).random(values.shape) < share
    steps = np.arange(max(values.shape))
    hidden[steps % values.shape[0], steps % values.shape[1]] = False
    return np.where(hidden, np.nan, values)


def rmse(estimate, truth):
    return float(np.sqrt(np.mean((np.asarray(estimate) - np.asarray(truth)) ** 2)))
