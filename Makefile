# Everything is installed into .venv, with uv if it is present and pip otherwise.

PYTHON ?= python3
VENV := .venv
OLDEST_NCCL := 2.28.9
NATIVE = $(shell find engine/native workloads tests -name '*.h' -o -name '*.cpp' -o -name '*.cu')

# The tests start hundreds of processes, and with this each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

ifeq ($(shell command -v uv),)
CREATE := $(PYTHON) -m venv
INSTALL := $(VENV)/bin/python -m pip install --quiet
else
CREATE := uv venv --quiet --seed --python $(PYTHON)
INSTALL := uv pip install --quiet --python $(VENV)
endif

.PHONY: setup demo test lint format

setup: $(VENV)/installed

demo: setup
	$(VENV)/bin/cuco demo

# The engine runs compilers and the emulator at the lowest priority, so tests at the usual one would
# starve each other's.
test: setup $(VENV)/oldest-nccl
	nice -n 18 $(VENV)/bin/pytest --numprocesses auto --dist worksteal

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/clang-format --dry-run --Werror $(NATIVE)

format: setup
	$(VENV)/bin/ruff format .
	$(VENV)/bin/clang-format -i $(NATIVE)

$(VENV)/pyvenv.cfg:
	$(CREATE) $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) --constraint constraints.txt --editable '.[cuda,dev]'
	touch $@

# The tests compile against this as well as against the newest NCCL.
$(VENV)/oldest-nccl: | $(VENV)/installed
	rm -rf $@.part
	$(INSTALL) --no-deps --target $@.part nvidia-nccl-cu13==$(OLDEST_NCCL)
	mv $@.part $@
