# Every target sets up $(VENV) by itself, and reuses it. DATA=DIR names local copies of the data sets.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
LOCAL := $(if $(DATA),"data=$(DATA)")
HAS_GPU := $(shell nvidia-smi -L 2>/dev/null | grep -m1 GPU)
CPU_TORCH := torch==2.13.0+cpu
EXTRAS := dev
ifneq ($(HAS_GPU),)
EXTRAS := dev,vision
endif

.PHONY: demo test lint reproduce reproduce-small bench install

demo: $(READY)
	$(BIN)/coin run dataset=demo
	$(BIN)/coin run dataset=demo_open dataset.limit=300

test: $(READY)
	$(BIN)/pytest -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: $(READY)
	$(BIN)/coin reproduce $(LOCAL)

reproduce-small: $(READY)
	$(BIN)/coin reproduce size=small $(LOCAL)

bench: $(READY)
	$(BIN)/python scripts/bench.py $(if $(DATA),--data "$(DATA)") $(ROWS)

install: $(READY)

# PyPI's Linux build of torch brings gigabytes of CUDA, so without a GPU look for a CPU build first.
$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
ifeq ($(shell uname)$(HAS_GPU),Linux)
	$(BIN)/pip install -q $(CPU_TORCH) 2>/dev/null \
		|| $(BIN)/pip install -q $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu \
		|| echo "No CPU build of torch was found; installing the default one."
endif
	$(BIN)/pip install -q -e ".[$(EXTRAS)]"
	touch $@
