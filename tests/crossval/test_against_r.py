import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcamethods_py as pm
from pcamethods_py.crossval import q2
from tests.crossval.from_r.make import CASES, DATA, STORED
from tests.support import low_rank, with_gaps


@pytest.mark.parametrize(("name", "method", "n_pcs", "scale"), CASES)
def test_stored_values(name, method, n_pcs, scale):
    theirs = json.loads(STORED.read_text())[f"{name} {method} {n_pcs} {scale}"]
    res = pm.pca(DATA[name](), method, n_pcs, scale=scale)
    ours = {
        "q2": pm.q2(res, folds=(theirs.pop("row_folds"), theirs.pop("column_folds"))),
        "leverage": res.leverage(),
        "r2vx": res.r2vx(),
        "observations": res.r2vx("observations"),
        "complete": res.r2vx("complete"),
        "dmodx": res.dmodx(),
        "absolute": res.dmodx(kind="absolute"),
    }
    for quantity, values in theirs.items():
        assert_allclose(
            ours[quantity], values, rtol=0, atol=1e-9 if method == "svd" else 1e-6, err_msg=quantity
        )


@pytest.mark.r
@pytest.mark.parametrize("arguments", [{}, {"scale": "uv"}, {"center": False}, {"scale": np.arange(1.0, 12)}])
def test_live_svd(arguments):
    check = pm.r.cross_check(low_rank(30, 11, noise=0.5), "svd", 3, cv="q2", **arguments)
    assert check.ok, check
    assert list(check.table["tolerance"][["q2", "leverage", "r2vx"]]) == [1e-9] * 3


@pytest.mark.r
@pytest.mark.parametrize("method", ["nipals", "ppca", "bpca", "svd_impute"])
def test_live_with_gaps(method):
    check = pm.r.cross_check(with_gaps(low_rank(30, 11, noise=0.5), 0.04), method, 3, cv="q2")
    assert check.table["ok"]["q2"], check


@pytest.mark.r
def test_the_check_fails_where_r_scales_twice_and_says_why():
    check = pm.r.cross_check(low_rank(30, 11, noise=0.5), "svd", 3, scale="pareto", cv="q2")
    assert list(check.table.index[~check.table["ok"]]) == ["q2"]
    assert "Pareto" in repr(check)


@pytest.mark.r
def test_the_sign_rule_is_the_only_other_difference(monkeypatch):
    def by_correlation(parts, whole):
        return parts * np.sign((parts - parts.mean(axis=2, keepdims=True)) @ whole.T[:, :, None])

    data, arguments = low_rank(30, 11, noise=0.5), {"center": np.ones(11), "cv": "q2"}
    assert not pm.r.cross_check(data, "svd", 3, **arguments).ok
    monkeypatch.setattr(q2, "_aligned", by_correlation)
    assert pm.r.cross_check(data, "svd", 3, **arguments).ok


@pytest.mark.r
@pytest.mark.parametrize(
    ("method", "n_pcs", "cause"), [("svd", 1, "one component"), ("nlpca", 2, "cannot be")]
)
def test_what_r_cannot_check(method, n_pcs, cause):
    with pytest.raises(ValueError, match=cause):
        pm.r.cross_check(low_rank(), method, n_pcs, cv="q2")
