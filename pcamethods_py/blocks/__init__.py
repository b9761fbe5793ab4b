"""Storage: any matrix (dense, sparse, on disk, Dask, on a GPU) as blocks of rows."""

from pcamethods_py.blocks.step import Block, Output, PerColumn, PerRow, Step
from pcamethods_py.blocks.walk import Blocks

__all__ = ["Block", "Blocks", "Output", "PerColumn", "PerRow", "Step"]
