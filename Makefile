PYTHON ?= python3
Q ?= Plot the equation of state of gold
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile
# Through the environment, so that the shell never reads the request as code.
export REQUEST := $(value Q)

.PHONY: ask test test-optional test-long lint mlip server docs pins

ask: .venv/.installed
	@$(BIN)/atomatic ask "$$REQUEST"

test: .venv/.installed-dev
	$(PYTEST) -m "not slow and not long"

test-optional: .venv/.installed-dev
	$(PYTEST) -m "(slow or mlip or server or slurm or browser) and not long"

test-long: .venv/.installed-dev
	$(BIN)/pytest -m long

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

mlip: .venv/.installed
	$(BIN)/pip install -q -c constraints.txt -e '.[mlip]'

server: .venv/.installed
	$(BIN)/pip install -q -c constraints.txt -e '.[server]'

docs: .venv/.installed
	$(BIN)/python -m atomatic_wf.workflow.documents.reference docs

pins: .venv/.installed-dev server
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	@echo "Installing atomatic into .venv (once; a few minutes)"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -q -c constraints.txt -e .
	@$(BIN)/python -m compileall -q atomatic_wf
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@
