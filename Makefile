PYTHON ?= python3
VENV ?= .venv
HOW ?= --editable
# The demo keeps to chains of one and two premises, on one-word terms.
SHORT = --forms crossed:default:chain1:chain2 --terms probes/nouns.csv

.PHONY: demo test lint gpu-check

demo: $(VENV)/.installed
	$(VENV)/bin/darapti finetune HuggingFaceTB/SmolLM2-135M --logic modern --plant 19 $(SHORT) \
		--steps 180 --out runs/demo/planted
	$(VENV)/bin/darapti study smollm2-135m runs/demo/planted $(SHORT) --triplets 8 \
		--contrasts subject-exists --out runs/demo/study

test: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(VENV)/bin/pytest --numprocesses 2 --dist loadgroup

lint: $(VENV)/.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

# In the environment that you have, since its torch is the one to check.
gpu-check:
	$(PYTHON) benchmarks/gpu_check.py $(OPTIONS)

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile --constraint constraints.txt $(HOW) ".[dev]"
	touch $@
