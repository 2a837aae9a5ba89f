PYTHON ?= python3
VENV ?= .venv
# Empty for the newest releases, in an environment of their own: make VENV=.venv-newest PINS= ...
PINS ?= constraints.txt
HISTORY ?= reports/history
RECORD ?= reports/report.json
# More options for pytest, such as ARGS=--claims-reuse
ARGS ?=

BIN := $(VENV)/bin
READY := $(VENV)/.ready
CLAIMS := $(BIN)/pytest -n auto claims/
EVERY_CLAIM := $(CLAIMS) -m "slow or not slow"

.PHONY: claims headline claims-all nightly test lint unit audit venv

claims: $(READY)
	$(CLAIMS) $(ARGS)

headline: $(READY)
	$(CLAIMS) -m headline $(ARGS)

claims-all: $(READY)
	$(EVERY_CLAIM) $(ARGS)

# A red night is compared and drawn too, and then fails the target.
nightly: $(READY)
	rm -f reports/changes.md
	status=0; \
	$(EVERY_CLAIM) --claims-seed=random --claims-history="$(HISTORY)" -o claims_reuse=false $(ARGS) || status=1; \
	$(BIN)/pytest-claims compare "$(HISTORY)" reports/report.json --markdown reports/changes.md || status=1; \
	$(BIN)/pytest-claims history "$(HISTORY)" --out reports/history.html || status=1; \
	exit $$status

test: $(READY)
	$(MAKE) --no-print-directory -j2 lint unit

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

# Much of the tests' time is waiting, so even two cores take three workers.
unit: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal tests/ $(ARGS)

audit: $(READY)
	$(BIN)/python docs/audit.py "$(RECORD)" docs/lesson.md

venv: $(READY)

$(READY): pyproject.toml $(PINS)
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(if $(PINS),--constraint $(PINS),--upgrade --upgrade-strategy eager) --editable ".[lesson,dask,tables,dev]"
	touch $@
