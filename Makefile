# Each target installs what it needs: uv, Python 3.14 and the locked packages.
export PATH := $(CURDIR)/.tools/uv/bin:$(CURDIR)/.tools/cluster/bin:$(PATH):/usr/sbin
unexport PYTHONDONTWRITEBYTECODE  # the tests start hundreds of processes
export ALPHALODE_QLIB_DIRECTORY := $(CURDIR)/.tools/qlib
RUN := uv run --locked
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-unit lint format docs proto packaging chaos llama bench calibrate study holdout qlib uv system

demo: uv  ## mine a simulated market, to the report
	$(RUN) --no-dev alphalode demo

test: uv system qlib  ## the whole suite
	$(RUN) --group peers pytest -n 2 --dist loadfile

test-unit: uv  ## the unit tests, which start no service
	$(RUN) pytest -n 2 --dist loadfile tests/unit

lint: uv  ## style, types, import layers, and that the generated code is current
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) proto/generate.sh
	git diff --exit-code -- 'proto/*_pb2*'

format: uv
	$(RUN) ruff check --fix-only
	$(RUN) ruff format

docs: uv  ## regenerate the reference of campaign keys
	$(RUN) python docs/generate_campaign_reference.py

proto: uv  ## regenerate the messages
	$(RUN) proto/generate.sh

packaging: uv  ## run the demo outside the checkout, from the wheel and from a git URL
	tests/e2e/packaging.sh

chaos: uv system  ## a campaign through 100 faults
	$(RUN) python tests/support/chaos.py

llama: uv  ## a small campaign against a real llama.cpp server; needs micromamba
	tests/support/prepare_llama.sh .tools/llama
	$(RUN) python tests/support/llama_campaign.py .tools/llama

# These need the real data sets: see CONTRIBUTING.md.
bench: qlib  ## the evaluator beside its peers
	$(RUN) --group peers python -m benchmarks.evaluator

calibrate: uv  ## how often luck is accepted, and planted effects found
	$(RUN) python -m benchmarks.calibration

study: uv  ## walk-forward folds of the presets against the baseline
	$(RUN) python -m benchmarks.study

holdout: qlib  ## opens 2022 to 2025, beside XAlpha's table; choose nothing by it
	$(RUN) --group peers python -m benchmarks.holdout --home .tools/holdout

qlib: uv  ## Qlib, in a Python 3.12 environment of its own; pyenv's shims answer only for the version that is named
	$(RUN) env PYENV_VERSION=3.12 alphalode install-qlib

uv:
	@command -v uv >/dev/null || { python3 -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv; }

system:
	@command -v nats-server >/dev/null || { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -qy nats-server; }
