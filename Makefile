DRIVE ?= synthetic-crossing
BIN := .venv/bin

.PHONY: demo test lint setup lock

# DRIVE and ARGS reach the shell as variables, so that no path is ever read as a command.
demo: export FDP_DRIVE := $(value DRIVE)
demo: export FDP_ARGS := $(value ARGS)
demo:
	@tools/setup_venv.sh
	rm -rf build/demo/forecasts build/demo/synthetic build/demo/demo.mp4
	$(BIN)/python -m fdp_ros.demo "$$FDP_DRIVE" --out build/demo $$FDP_ARGS

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

setup:
	@tools/setup_venv.sh dev

# Moves every library to its latest release.
lock:
	"$$(tools/find_uv.sh)" pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.12 \
		--upgrade --no-annotate --custom-compile-command "make lock" --output-file constraints.txt
