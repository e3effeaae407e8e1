PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest
TESTS ?= --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-lowest lint openapi benchmarks check-install redis test-programs

demo: $(VENV)/.with-demo redis
	@$(BIN)/holdoutguard demo

# Tests start many services, and each would compile the sources anew without bytecode files.
test: $(VENV)/.with-dev redis test-programs
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -rs $(TESTS)

# The same tests, on the lowest version of each library that pyproject.toml allows.
test-lowest: redis test-programs
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '"[a-z0-9-]+(\[[a-z]+\])?>=[0-9.]+' pyproject.toml \
		| sed -E 's/"([a-z0-9-]+).*>=/\1==/' > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/constraints.txt --editable '.[test]'
	PATH="$$PATH:$(abspath $(BIN))" $(LOWEST)/bin/pytest -q $(TESTS)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

openapi: $(VENV)/.with-dev
	$(BIN)/python -m holdoutguard_service.http.openapi > openapi.yaml

# Installs what the benchmarks compare with. Each page in docs/benchmarks gives its command.
benchmarks: $(VENV)/.with-benchmarks redis

check-install: $(VENV)/.with-dev redis
	scripts/check-install $(VENV)

redis: $(BIN)/python
	@scripts/ensure-redis $(VENV)

test-programs:
	@scripts/ensure-test-programs

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("holdoutguard needs Python 3.11 or later. Run: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
