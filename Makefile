PYTHON ?= python3
BIN := .venv/bin
OTHER_PYTHONS ?= 3.12 3.13

.PHONY: run test test-wheel lint docs benchmark constraints

run: .venv/.installed  ## ingest the bundled sources, and say what to try next
	@$(BIN)/perflake ingest

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --quiet $(PYTEST_FLAGS)

test-wheel: $(OTHER_PYTHONS:%=.pythons/%/bin/python)  ## install the wheel on each and use it; needs micromamba
	.ci/wheel $^

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed  ## write the data dictionary from the catalog
	$(BIN)/python -m perflake.warehouse.catalog.dictionary > docs/data-dictionary.md

benchmark: .venv/.installed-dev  ## downloads the public corpus; takes about an hour and a half
	@missed=0; for name in collector corpus dashboard estimator growth serving soak trends; do \
		$(BIN)/python benchmarks/$$name.py || missed=1; done; exit $$missed

constraints:  ## pin the newest versions that pyproject.toml allows, for every platform
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--upgrade-package torch==2.13.0 --no-header --no-annotate --quiet --output-file constraints.txt

.pythons/%/bin/python:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.pythons/$*" --channel conda-forge python=$* pip

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "perflake needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing perflake into .venv; the first time takes a minute or two." >&2
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev,bench,postgres,sweep]'
	@touch $@ .venv/.installed
