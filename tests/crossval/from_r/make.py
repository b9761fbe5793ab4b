"""Store R's Q², with its folds, and its diagnostics. Run: python -m tests.crossval.from_r.make"""

import json
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

import pcamethods_py as pm
from pcamethods_py import r_session
from pcamethods_py.r.validate import FOLD, VALIDATE

STORED = Path(__file__).with_name("values.json")
DATA = {
    "iris": lambda: load_iris().data,
    "complete": lambda: pm.datasets.metabolite_data_complete().to_numpy()[:40, :23],
    "gaps": lambda: pm.datasets.metabolite_data().to_numpy()[:40, :23],
}
CASES = [
    ("iris", "svd", 3, "none"),
    ("complete", "svd", 4, "none"),
    ("complete", "svd", 4, "uv"),
    ("gaps", "bpca", 3, "none"),
    ("gaps", "svdImpute", 3, "uv"),
]
MORE = """function(x, arguments) {
    fit <- do.call(pcaMethods::pca, c(list(quote(x)), arguments))
    list(observations = pcaMethods::R2VX(fit, "observations", x), complete = pcaMethods::R2VX(fit, "complete", x),
         dmodx = pcaMethods::DModX(fit, x), absolute = pcaMethods::DModX(fit, x, type = "absolute"))
}"""


def main():
    stored = {"versions": pm.r.versions()}
    for name, method, n_pcs, scale in CASES:
        data, arguments = DATA[name](), {"method": method, "nPcs": n_pcs, "scale": scale}
        found = r_session.call(r_session.seeded(VALIDATE), 1, data, arguments, {}, FOLD)
        if method == "svd" and scale == "none":  # R measures a scaled model's residuals in the data's units
            found |= r_session.call(MORE, data, arguments)
        rounded = {key: [float(f"{each:.13g}") for each in np.ravel(values)] for key, values in found.items()}
        stored[f"{name} {method} {n_pcs} {scale}"] = rounded
    lines = (f" {json.dumps(key)}: {json.dumps(each)}" for key, each in stored.items())
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
