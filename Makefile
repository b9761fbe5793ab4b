# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/has-base
	$(BIN)/pcamethods demo

test: .venv/has-test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist loadfile -q

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-dev
	$(BIN)/sphinx-build -W -q docs docs/_build

bench: .venv/has-r
	$(BIN)/python -m benchmarks.speed --threads 1
	$(BIN)/python -m benchmarks.speed --threads $$(getconf _NPROCESSORS_ONLN)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

# rpy2 3.6 builds against R 4.2 but does not load there.
.venv/has-r: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[r]' "$$(Rscript -e 'cat(if (getRversion() < "4.5") "rpy2<3.6" else "rpy2")')"
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
