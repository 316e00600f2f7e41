PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# The builds of ROS 2 that the tests use exist for this platform alone. Elsewhere those tests skip.
ROS := $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),$(VENV)/ros/.installed)

# Further arguments: make train ARGS="seed=1", make test ARGS="-k soil"
ARGS ?=

.PHONY: help install train test test-quick lint

help:
	@echo "make install     create $(VENV) with the tested versions (the other targets do so when needed)"
	@echo "make train       train a digging policy and benchmark it"
	@echo "make test        run the tests"
	@echo "make test-quick  leave out the slow ones"
	@echo "make lint        check style, types and import layers"

install: $(INSTALLED)

train: $(INSTALLED)
	$(BIN)/python -m app +experiment=hard_soil $(ARGS)

# The tests of one file share trained runs and Slurm jobs, so a file stays on one worker.
test: $(INSTALLED) $(ROS)
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile -ra $(ARGS)

test-quick: $(INSTALLED)
	$(MAKE) test ARGS='-m "not slow" $(ARGS)'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit( \
		"Hardpan needs Python 3.11 to 3.13. Name one: make $(MAKECMDGOALS) PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# Apart from the other packages: inside the venv, these would restart every Python process with their own library path.
$(VENV)/ros/.installed: tests/deploy/ros/requirements.txt | $(INSTALLED)
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-deps --no-compile --ignore-installed --no-warn-script-location \
		--only-binary :all: --prefix $(@D) --requirement $<
	touch $@
