import io
import sys

import pytest

import pcamethods_py as pm
from pcamethods_py import progress
from tests.support import low_rank, with_gaps


@pytest.mark.parametrize(
    ("terminal", "patience", "shown"), [(True, 0, True), (False, 0, False), (True, 60, False)]
)
def test_only_long_fits_in_a_terminal_show_a_bar(terminal, patience, shown, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "QUIET_SECONDS", patience)
    assert pm.pca(with_gaps(low_rank()), "bpca", max_steps=7).n_iter == 7
    assert ("bpca" in stream.getvalue()) == shown
