PYTHON ?= python3
UV := .tools/bin/uv
# Installs what is missing from the lock file into .venv, then runs a command there.
RUN := $(UV) run --quiet --locked --python $(PYTHON)

.PHONY: demo test lint test-engines test-cluster test-browser peers

demo: $(UV)
	$(RUN) --no-dev --extra demo coldrank demo

test: lint
	$(RUN) pytest -q -n 2 --dist loadfile

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

test-engines:
	bash integrations/test.sh

test-cluster: $(UV)
	$(RUN) --group spark pytest -q tests/cluster

test-browser: $(UV)
	$(RUN) --group browser pytest -q tests/browser

# The libraries that the scripts in eval/ compare with.
peers: $(UV)
	$(RUN) --group peers python -c ""

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0
