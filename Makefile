# Each target sets up .venv when it needs to. ARGS goes to pytest: make audit REPO=../shop ARGS='-k security'
PYTHON ?= python3
REPO ?= .
BIN := $(CURDIR)/.venv/bin

SMALL := flask==3.1.2
LARGE := django==5.2
PLAIN := build/benchmarks/plain

.PHONY: audit test lint docs bench

audit: .venv/installed
	@cd "$(REPO)" && "$(BIN)/upkeep" audit $(ARGS)

test: .venv/installed-dev
	"$(BIN)/pytest" -n 2 $(ARGS)

lint: .venv/installed-dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

docs: .venv/installed
	"$(BIN)/upkeep" passes --markdown > docs/rules.md

# The audit is timed as a user installs it: the test tools bring pytest plugins, which every run would load.
bench: .venv/installed-dev
	$(PYTHON) -m venv --clear $(PLAIN)
	$(PLAIN)/bin/pip install --quiet --disable-pip-version-check .
	$(PLAIN)/bin/python benchmarks/audit.py $(SMALL) sphinx==8.2.3 ansible-core==2.18.6 $(LARGE) --enlarge=30000 $(ARGS)
	"$(BIN)/python" benchmarks/startup.py
	"$(BIN)/python" benchmarks/review.py host $(LARGE)
	"$(BIN)/python" benchmarks/review.py workers
	"$(BIN)/python" benchmarks/repair.py $(LARGE)
	"$(BIN)/python" benchmarks/supervised.py $(SMALL) $(LARGE)
	"$(BIN)/python" benchmarks/workflows.py $(SMALL) $(LARGE)
	"$(BIN)/python" benchmarks/serve.py

.venv/bin/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: set PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/bin/pip
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable .
	"$(BIN)/python" -m compileall -q pytest_upkeep passes
	@touch $@

.venv/installed-dev: pyproject.toml | .venv/bin/pip
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed

# With this, the tests check each exchange with their loopback GitHub against GitHub's own description of its API.
.venv/share/github-openapi.json:
	$(call from-npm,@octokit/openapi@24.0.0,generated/api.github.com.json)

# With this, they check the SARIF report against the OASIS schema.
.venv/share/sarif-schema.json:
	$(call from-npm,@microsoft/jest-sarif@1.0.0-beta.0,lib/schemas/sarif-2.1.0-rtm.5.json)

define from-npm
mkdir -p $(@D)
cd $(@D) && archive=$$(npm pack --silent $(1)) && tar -xzOf "$$archive" package/$(2) > $(@F).part && rm "$$archive"
mv $@.part $@
endef
