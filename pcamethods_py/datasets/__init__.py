"""The example data of R's pcaMethods 1.90 (Stacklies et al. 2007; GPL-3 or later), as R ships it."""

from importlib.resources import files

import pandas as pd

__all__ = ["helix", "metabolite_data", "metabolite_data_complete"]


def _read(name: str) -> pd.DataFrame:
    with (files(__name__) / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, index_col=0)


def metabolite_data() -> pd.DataFrame:
    """154 metabolites of cold-stressed Arabidopsis thaliana in 52 samples, with 5% of the values removed.

    R ships the metabolites as rows, and so do we: use ``.T`` for a PCA of the samples. The values are log ratios.

    References
    ----------
    Scholz, Kaplan, Guy, Kopka and Selbig (2005). Non-linear PCA: a missing data approach. Bioinformatics 21:3887.
    """
    return _read("metabolite_data")


def metabolite_data_complete() -> pd.DataFrame:
    """`metabolite_data` before any value was removed; the metabolites are rows (Scholz et al. 2005)."""
    return _read("metabolite_data_complete")


def helix() -> pd.DataFrame:
    """1000 simulated, noisy points along a helix in three dimensions (Scholz et al. 2005)."""
    return _read("helix")
