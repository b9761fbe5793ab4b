import functools
import os
import shutil

import pytest


@functools.cache
def why_no_r():
    import pcamethods_py as pm

    try:
        pm.r.versions()
    except ImportError as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    reason = None
    if item.get_closest_marker("r"):
        reason = why_no_r()
    if item.get_closest_marker("browser") and not shutil.which("chromium"):
        reason = "chromium is not on PATH"
    if reason:
        (pytest.fail if os.environ.get("PCAMETHODS_NO_SKIPS") else pytest.skip)(reason)
