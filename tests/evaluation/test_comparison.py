import matplotlib.pyplot as plt
import numpy as np
import pytest

from pcamethods_py.evaluation import compare
from tests.support import low_rank

ODD_NAME = r"<b>$\x$"


@pytest.fixture(scope="module")
def result():
    data = low_rank(10, 90, noise=0.3)
    terms = {str(gene): [f"peak {peak}"] for gene, peak in enumerate(data.argmax(axis=0))}
    methods = {"none": "none", ODD_NAME: "mean", "knn": "knn"}
    return compare(data, methods, rates=[0.05, 0.2], repeats=3, clusters=[2, 3, 4], annotations=terms)


def test_standard_errors(result):
    errors = result.table.query("method == 'knn'").pivot(index="repeat", columns="rate", values="nrmse")
    row, at_rate = result.summary().loc["knn"], result.summary(by_rate=True).loc[0.2, "knn"]
    assert row["nrmse"] == pytest.approx(errors.to_numpy().mean())
    assert row["nrmse_se"] == pytest.approx(np.sqrt(errors.var().sum() / 3) / 2)
    assert at_rate["nrmse_se"] == pytest.approx(errors[0.2].std() / np.sqrt(3))
    over_k = result.by_k.query("method == 'knn' and rate == 0.2").groupby("k")["gene_adbp"].mean()
    assert at_rate["gene_adbp"] == pytest.approx(over_k.mean())
    assert at_rate["gene_adbp_se"] == pytest.approx(over_k.std() / np.sqrt(3))


def test_one_clustering_takes_its_error_over_the_repeats():
    result = compare(low_rank(10, 90), "mean", rates=0.2, clusters=4)
    assert result.summary()["gene_adbp_se"]["mean"] == pytest.approx(result.table["gene_adbp"].sem())


def test_the_figure_shows_the_summary(result):
    figure = result.plot()
    figure.canvas.draw()
    summary = result.summary(by_rate=True).xs("knn", level="method")
    for ax, measure in zip(figure.axes, ["nrmse", "gene_adbp", "term_adbp"], strict=True):
        np.testing.assert_allclose(ax.containers[2][0].get_xydata(), np.c_[[5, 20], summary[measure]])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["none", ODD_NAME, "knn"]
    plt.close(figure)


def test_names_stay_text_in_html(result):
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
