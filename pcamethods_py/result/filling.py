"""Any imputer on a bare matrix whose rows are the observations, and on further rows and columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pcamethods_py.blocks import assemble
from pcamethods_py.errors import quiet
from pcamethods_py.imputers import IMPUTERS, auto
from pcamethods_py.imputers.base import Fill
from pcamethods_py.methods import METHODS
from pcamethods_py.model import Model, Spec, fit_model
from pcamethods_py.progress import track
from pcamethods_py.result import trial

PCA_OPTIONS: dict[str, Any] = {"n_pcs": "auto", "scale": "none", "center": True}
_MOST_BPCA = 300  # the shorter side up to which bpca takes all components but one
_CHOSEN = ("k", "ratio", "n_pcs")


def borrows(name: str) -> bool:
    """Whether a method estimates a gap from other observations, not from its variable alone."""
    return name in METHODS or IMPUTERS[name].borrows


def fill(values: np.ndarray, name: str, seed: int, options: Mapping[str, Any]) -> Fill:
    """Run a method on a matrix without an empty row or column."""
    if borrows(name) and not (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
        name, options = "mean", {}  # every column keeps one value, which is all there is to know
    if name in IMPUTERS and (name != "auto" or auto.suits(values.shape[1], np.isnan(values).sum(axis=1))):
        return IMPUTERS[name].run(np.ascontiguousarray(values, dtype=float), seed, options)
    model, settings = fit_pca(values, name, seed, options)
    return Fill(assemble.complete(values, model.fill), settings, trial.factors_of(model), learnt=model)


def fit_pca(values: Any, name: str, seed: int, options: Mapping[str, Any]) -> tuple[Model, dict[str, Any]]:
    """A PCA of `values`, whose rows are the observations. For ``auto`` it is ``vbpca``."""
    own = PCA_OPTIONS | dict(options)
    n_pcs, scale, center = (own.pop(option) for option in PCA_OPTIONS)
    spec, shorter, measured = (
        Spec("vbpca" if name == "auto" else name, 1, scale, center, seed, own),
        min(values.shape),
        {},
    )
    if n_pcs == "auto":
        if name == "bpca" and shorter <= _MOST_BPCA:
            n_pcs = max(shorter - 1, 1)
        elif not METHODS[str(spec.method)].linear:
            n_pcs = max(min(2, shorter - 1), 1)
        else:
            # The Bayesian methods switch off surplus components themselves, so small ranks need no trial.
            sample = trial.sample_of(values, int(values.shape[1] > values.shape[0]))
            n_pcs, error = trial.best_rank(sample, spec, least=8 if spec.method in ("vbpca", "bpca") else 1)
            measured = {"expected_error": error}
    model = fit_model(values, replace(spec, n_pcs=n_pcs))
    chosen = {"model": "vbpca"} if name == "auto" else {}
    return model, {
        **chosen,
        "n_pcs": model.spec.n_pcs,
        "n_iter": model.n_iter,
        "converged": model.converged,
        **measured,
    }


def chosen(options: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The options that repeat a run without its search."""
    return {**options, **{name: settings[name] for name in _CHOSEN if name in settings}}


def further_rows(
    rows: np.ndarray, known: np.ndarray, done: Fill, name: str, seed: int, options: Mapping[str, Any]
) -> np.ndarray:
    """Fill new observations, each from the `known` ones alone. `done` is the method's answer on those."""
    if isinstance(done.learnt, Model):
        return assemble.complete(rows, done.learnt.project(rows).fill)
    if done.learnt is not None:
        return done.learnt.fill(rows)
    if not borrows(name):
        return np.where(
            np.isnan(rows), fill(np.vstack([known, rows[:1] * np.nan]), name, seed, options).filled[-1], rows
        )
    if name in IMPUTERS and (from_donors := IMPUTERS[name].from_donors):
        return from_donors(rows, known, **IMPUTERS[name].arguments(seed, options))
    with quiet():
        return np.array(
            [
                fill(np.vstack([done.filled, row]), name, seed, options).filled[-1]
                for row in track(rows, name, len(rows))
            ]
        )


def further_column(
    column: np.ndarray, done: Fill, name: str, seed: int, options: Mapping[str, Any]
) -> np.ndarray:
    """Fill a new column beside the completed ones, which leaves only its own gaps to estimate."""
    beside = np.column_stack([done.filled, column])
    if name == "auto" and not isinstance(done.learnt, Model):
        beside[np.isnan(column), -1] = auto.last_column(beside)
        return beside[:, -1]
    with quiet():
        return fill(beside, "vbpca" if name == "auto" else name, seed, options).filled[:, -1]
