"""PCA and imputation of an AnnData in place, by Scanpy's conventions."""

from pcamethods_py.pp.components import pca, project
from pcamethods_py.pp.filling import impute

__all__ = ["impute", "pca", "project"]
