"""What non-linear PCA learns: a network from the scores to the data."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pcamethods_py.blocks import Block, Blocks, PerRow, Step
from pcamethods_py.linalg.arrays import LowRank
from pcamethods_py.methods import nlpca_network as net
from pcamethods_py.methods import steps, svd
from pcamethods_py.methods.base import Components, Projection
from pcamethods_py.methods.gaussian import FilledThenProjected
from pcamethods_py.methods.leading import leading_svd
from pcamethods_py.methods.nlpca_scores import anchors_of, project_step


def _times(block: Block, factor: float) -> Block:
    return Block(block.values * factor, block.gaps)


@dataclass(frozen=True)
class Decoder(Components):
    """A network from the scores to the preprocessed data times `factor`."""

    weights: np.ndarray
    units: np.ndarray
    bends: np.ndarray
    decay: float
    factor: float
    anchors: np.ndarray | None = None  # scores of training rows, where the search for a row's scores starts
    noise: float = 0.0  # the variance of a cell about the network's output
    fill_layer: np.ndarray | None = None  # takes the last layer's place for the fills
    rest: FilledThenProjected | None = None  # a linear model of what those fills leave of the observed cells
    scores_carry_units: ClassVar[bool] = False

    def network(self) -> net.Network:
        """The weights as layers."""
        layers = net.unpack(self.weights, self.units)
        return net.Network(layers, self.bends, net.Hierarchy.of(self.units[0]), self.decay)

    def scaled(self, data: Blocks) -> Blocks:
        """Preprocessed data on the network's scale."""
        return data.changed(Step(_times, self.factor))

    def workspace(self, n_anchors: int = 0) -> int:
        """The numbers that a step holds for each row."""
        return int((self.units[0] + 1) * self.units.sum()) + n_anchors

    def anchored(self, data: Blocks, scores: np.ndarray, n_observed: int) -> "Decoder":
        """The decoder with what `project` needs to know of the training data."""
        hidden, outputs = self.expand(scores)
        freedom = max(n_observed - scores.size - outputs.size, n_observed / 10)
        # Doubled, since a network's residuals understate its error on other cells.
        noise = 2 * float(self.squares(data, scores)[-2]) / freedom + 1e-12
        # A variable with few values does not pin its weights down, and its fills would run wild. So the weights
        # are regressed anew under a prior: how all variables load on the hidden units, plus a little of each.
        (basis, triangle), n_vars = np.linalg.qr(hidden), len(outputs)
        loads = steps.times(data.T, basis) * (self.factor * len(hidden) * n_vars / n_observed)
        prior = loads.T @ loads / n_vars
        spread = np.full(len(prior), np.trace(prior) / n_vars + 1e-12)
        spread[0] *= n_vars  # the bias is free: it corrects the mean of the observed cells
        prior += np.diag(spread)
        penalty = noise * triangle.T @ np.linalg.solve(prior, triangle) + (self.decay + 1e-9) * np.eye(
            hidden.shape[1]
        )
        fill_layer = steps.regress(data.T, hidden, penalty)
        # The tanh units level off, so the network falls short of rows beyond those that it has seen.
        residual = steps.deflated(data, LowRank(hidden, fill_layer))
        leading = leading_svd(residual, min(scores.shape[1], n_vars), rough=True)
        rest = svd.components_of(leading, steps.row_squares(residual).sum())
        return replace(self, anchors=anchors_of(scores.T), noise=noise, fill_layer=fill_layer, rest=rest)

    def project(self, data: Blocks) -> Projection:
        if self.anchors is None or self.fill_layer is None or self.rest is None:
            raise ValueError("A network must be anchored in its training data before it can project rows.")
        network, workspace = self.network(), self.workspace(self.anchors.shape[1]) + int(self.units[-2]) ** 2
        step = Step(project_step, network, self.anchors, self.noise, workspace=workspace)
        scores, hidden = self.scaled(data).walk(step).rows
        curved = LowRank(hidden.T, self.fill_layer)
        linear = self.rest.estimate(steps.deflated(data, curved))
        return Projection(scores.T, LowRank(*map(np.hstack, zip(curved, linear, strict=True))))

    def expand(self, scores: np.ndarray) -> LowRank:
        inputs = np.zeros((1, self.units[0], len(scores)))
        inputs[0, : scores.shape[1]] = scores.T
        network = self.network()
        return LowRank(network.signals(inputs)[-1][0].T, network.layers[-1].T / self.factor)

    def squares(self, data: Blocks, scores: np.ndarray) -> np.ndarray:
        """Each subnetwork's squared error on the preprocessed `data`, on the network's scale."""
        step = Step(net.squares_step, self.network(), PerRow(scores.T), workspace=self.workspace())
        return self.scaled(data).walk(step).sums[0]

    def loss(self, data: Blocks, scores: np.ndarray) -> float:
        """What the fit minimises."""
        sizes = self.weights @ self.weights + net.SCORE_DECAY * np.sum(scores**2)
        return (
            float(self.squares(data, scores) @ self.network().hierarchy.shares.ravel() + self.decay * sizes)
            / 2
        )
