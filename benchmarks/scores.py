"""How close the scores of gappy data come to those of the complete data: our default beside R's (nipals)."""

import argparse
import warnings

import numpy as np
from scipy.linalg import orthogonal_procrustes

import pcamethods_py as pm
from benchmarks.harness import hidden_error, hide, print_row, real_table

TABLES = ("spellman1998_elu", "ronen2006_16arrays", "ubilength_lfq", "dou2019_singlecell", "mtbls79_dims")
N_PCS = 5


def complete_parts() -> dict[str, np.ndarray]:
    """Each table's first 2000 complete variables."""
    tables = {"metabolites": pm.datasets.metabolite_data_complete().T} | {
        name: real_table(name) for name in TABLES
    }
    return {name: table.dropna(axis=1).to_numpy()[:, :2000] for name, table in tables.items()}


def with_uneven_gaps(truth: np.ndarray, seed: int) -> np.ndarray:
    """5 to 55% of each sample hidden."""
    return hide(truth, np.random.default_rng(seed).uniform(0.05, 0.55, (len(truth), 1)), seed + 1000)


def score_error(result: pm.PcaRes, target: np.ndarray) -> float:
    """The distance from `target` after the best rotation, as a share of its norm."""
    scores = result.scores.to_numpy()
    return float(
        np.linalg.norm(scores @ orthogonal_procrustes(scores, target)[0] - target) / np.linalg.norm(target)
    )


def main(repeats: int) -> None:
    """Print the table."""
    print_row(
        ["data", "shape", "error, R's nipals", "error, vbpca", "share", "fills over the mean's"], header=True
    )
    shares = []
    for name, truth in complete_parts().items():
        target, rows = pm.pca(truth, n_pcs=N_PCS).scores.to_numpy(), []
        for seed in range(repeats):
            gappy = with_uneven_gaps(truth, seed)
            ours, by_mean = (
                pm.pca(gappy, n_pcs=N_PCS),
                np.broadcast_to(np.nanmean(gappy, axis=0), gappy.shape),
            )
            fills = hidden_error(ours.complete_obs, gappy, truth) / hidden_error(by_mean, gappy, truth)
            rows.append(
                [score_error(pm.r.pca(gappy, "nipals", N_PCS), target), score_error(ours, target), fills]
            )
        theirs, mine, fills = np.mean(rows, axis=0)
        shares.append(mine / theirs)
        print_row([name, "{} x {}".format(*truth.shape), theirs, mine, shares[-1], fills])
    print_row(["geometric mean", "", "", "", float(np.exp(np.mean(np.log(shares)))), ""])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    warnings.simplefilter("ignore")
    main(parser.parse_args().repeats)
