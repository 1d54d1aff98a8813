PYTHON ?= python3
# LeRobot needs 3.12 or later. The variable makes pyenv's shim work, and does nothing elsewhere.
PYTHON_LEROBOT ?= PYENV_VERSION=3.12 python3.12
BIN := .venv/bin
SUITES := browser sims peers libero lerobot

.PHONY: demo test lint integration bench clean $(SUITES:%=test-%)

demo: .venv/.base
	$(BIN)/robotrial demo

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 -q

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

integration: $(SUITES:%=test-%)

test-browser: .venv/.dev
	$(BIN)/pytest -q tests/integration/browser

# The built-in scene runs here too, since this environment has MuJoCo 3 and .venv has the newest.
test-sims: MORE_TESTS := tests/physics $(wildcard tests/envs/test_tabletop*.py)
test-sims test-peers test-libero test-lerobot: test-%: .venvs/%/.ready
	OMP_NUM_THREADS=1 .venvs/$*/bin/pytest -q tests/integration/$* $(MORE_TESTS)

bench: .venv/.dev .venvs/sims/.ready .venvs/lerobot/.ready
	$(BIN)/python -m compileall -q src
	.venvs/sims/bin/python benchmarks/closed_loop.py metaworld
	$(BIN)/python benchmarks/closed_loop.py tabletop memory startup
	$(BIN)/python benchmarks/report_scale.py
	$(BIN)/python benchmarks/serve_overhead.py
	.venvs/lerobot/bin/python benchmarks/offline_reading.py
	$(BIN)/python benchmarks/axes.py steps
	$(BIN)/python benchmarks/axes.py sweep
	$(BIN)/python benchmarks/world_probe.py
	$(BIN)/python benchmarks/real_loop.py
	$(BIN)/python benchmarks/writer_rate.py
	$(BIN)/python benchmarks/sequential.py
	$(BIN)/python benchmarks/progress_savings.py

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.base constraints/tools.txt
	$(BIN)/pip install -q -c constraints/tools.txt -e ".[dev,test,hdf5,zarr,rlds,hub,real,serve]"
	touch $@

# Each of these pins MuJoCo, NumPy or Python in a way that the others cannot live with.
sims := -e ".[test,metaworld,fetch,pusht,aloha,robosuite,hdf5,zarr]"
peers := -e ".[test,serve,ray]" vla-eval openpi-client openpi-server msgpack-numpy
libero := -e ".[test,serve,libero]"
lerobot := -e ".[test,serve,real,pusht,lerobot]" \
	"lerobot[dataset,diffusion,smolvla,fastwam,lingbot-va,feetech]"

.venvs/%/.ready: pyproject.toml constraints/%.txt
	$(if $(filter lerobot,$*),$(PYTHON_LEROBOT),$(PYTHON)) -m venv .venvs/$*
	.venvs/$*/bin/pip install -q -c constraints/$*.txt $($*)
	touch $@

.SECONDARY:

clean:
	rm -rf .venv .venvs
