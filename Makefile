PYTHON ?= python3
VENV ?= .venv
# Empty for the newest releases, in an environment of their own: make VENV=.venv-newest PINS= ...
PINS ?= constraints.txt
# TORCH=cpu takes PyTorch's CPU build. On Linux the default brings about 3 GB of CUDA libraries.
TORCH ?=
TORCH_INDEX ?= https://download.pytorch.org/whl/$(TORCH)
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
HISTORY ?= reports/history
RECORD ?= reports/report.json
# The lesson's text, if you have it. Each claim's cited words are then looked up there.
SOURCE ?=
# More options for pytest, such as ARGS=--claims-reuse
ARGS ?=

BIN := $(VENV)/bin
READY := $(VENV)/.ready
CLAIMS := $(BIN)/pytest -n auto claims/ $(if $(SOURCE),--claims-source="$(SOURCE)")
EVERY_CLAIM := $(CLAIMS) -m "slow or not slow"
VERSIONS := $(if $(PINS),--constraint $(PINS),--upgrade --upgrade-strategy eager)
# The tests keep their bytecode, or each worker would spend ten seconds on compiling them again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest
# Much of the tests' time is waiting, so even two cores take three workers.
WORKERS ?= 3
# The tests that need torch run apart from the rest, whose every fork it would slow.
WITH_TORCH := tests/trainlab tests/trials/test_torch.py
TORCH_TESTS := --doctest-modules lib/trainlab $(WITH_TORCH)
# Following the manual's pages, and compiling the example paper, is left to `make test-docs`.
DOCS_TESTS := tests/project/test_manual.py tests/project/test_example_paper.py
TESTS := -n $(WORKERS) --dist worksteal --doctest-modules lib/pytest_claims tests/ \
	$(addprefix --ignore=,tests/controls $(WITH_TORCH) $(DOCS_TESTS))

.PHONY: claims headline claims-all nightly test quick lint unit unit-torch controls compat compat-oldest compat-newest audit docs test-docs venv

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
	$(EVERY_CLAIM) --claims-seed=random --claims-history="$(HISTORY)" -o claims_reuse=false -o claims_min_seeds=default $(ARGS) || status=1; \
	$(BIN)/pytest-claims compare "$(HISTORY)" reports/report.json --markdown reports/changes.md || status=1; \
	$(BIN)/pytest-claims history "$(HISTORY)" --out reports/history.html || status=1; \
	exit $$status

test: $(READY)
	$(MAKE) --no-print-directory -j3 lint unit unit-torch

# For the edit loop: the linters, and those of the plugin's tests and examples that start no process.
quick: $(READY)
	$(MAKE) --no-print-directory -j2 lint unit WORKERS=2 ARGS='-m "not processes" $(ARGS)'

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

unit: $(READY)
	$(PYTEST) $(TESTS) $(ARGS)

unit-torch: $(READY)
	$(PYTEST) $(TORCH_TESTS) $(ARGS)

# Each of the lesson's claims, on an experiment in which it is false.
controls: $(READY)
	$(PYTEST) -n auto tests/controls $(ARGS)

# The plugin's tests without torch: on the lower bounds in pyproject.toml, and on the newest releases.
compat: compat-oldest compat-newest

define test_plugin
	.venv-$@/bin/pip install $(1) --editable ".[dask,tables,test]"
	.venv-$@/bin/pytest $(TESTS) $(ARGS)
endef

compat-oldest:
	$(OLDEST_PYTHON) -m venv .venv-$@
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=\(.*\)/==\1.*/' > .venv-$@/oldest.txt
	$(call test_plugin,--constraint .venv-$@/oldest.txt)

compat-newest:
	$(NEWEST_PYTHON) -m venv .venv-$@
	$(call test_plugin,--upgrade --upgrade-strategy eager)

audit: $(READY)
	$(BIN)/python docs/audit.py "$(RECORD)" docs/lesson-claims.md
	$(BIN)/pytest-claims fill "$(RECORD)" README.md docs/lesson.md

# The manual, as a site with search: open site/index.html. A broken link or anchor fails it.
docs: $(READY)
	$(BIN)/python docs/tools/list_messages.py
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs build

# Runs every block of code in the manual, as a reader would.
test-docs: $(READY)
	$(PYTEST) -n $(WORKERS) $(DOCS_TESTS) $(ARGS)

venv: $(READY)

$(READY): pyproject.toml $(PINS)
	@$(if $(PINS),$(PYTHON) .ci/check_platform.py)
	$(PYTHON) -m venv $(VENV)
	$(if $(TORCH),$(BIN)/pip install $(VERSIONS) --no-deps --index-url $(TORCH_INDEX) torch)
	$(BIN)/pip install $(VERSIONS) --editable ".[lesson,dask,tables,dev]"
	touch $@
