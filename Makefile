PYTHON ?= python3
# LeRobot needs 3.12 or later. The variable makes pyenv's shim work, and does nothing elsewhere.
PYTHON_LEROBOT ?= PYENV_VERSION=3.12 python3.12
BIN := .venv/bin
SUITES := browser manual install sims peers libero lerobot

# uv reads none of pip's settings, and its own time limit is too short for PyTorch from a mirror.
export UV_SYSTEM_CERTS ?= true
export UV_HTTP_TIMEOUT ?= 300
ifdef PIP_FIND_LINKS
export UV_FIND_LINKS ?= $(shell echo $(PIP_FIND_LINKS) | tr ' ' ,)
endif
# uv compiles nothing, so without this each of the tests' processes would compile all it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint integration environments bench clean test-base $(SUITES:%=test-%)

demo: .venv/.base
	$(BIN)/robotrial demo

test: lint test-base

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-base: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

integration: $(SUITES:%=test-%)

test-browser test-manual test-install: test-%: .venv/.dev
	$(BIN)/pytest -q tests/integration/$*

# The built-in scene runs here too, since this environment has MuJoCo 3 and .venv has the newest.
test-sims: MORE_TESTS := tests/physics $(wildcard tests/envs/test_tabletop*.py)
test-sims test-peers test-libero test-lerobot: test-%: .venvs/%/.ready
	.venvs/$*/bin/pytest -q tests/integration/$* $(MORE_TESTS)

bench: .venv/.dev .venvs/sims/.ready .venvs/lerobot/.ready .venvs/bench/.ready
	@# No timing may include compiling. Some packages hold files that are not valid Python.
	-for env in .venv .venvs/sims .venvs/lerobot; do $$env/bin/python -m compileall -qq -j 0 src $$env/lib; done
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
	$(BIN)/python benchmarks/width.py
	.venvs/bench/bin/python benchmarks/peers --drop-slower

environments: .venv/.dev $(patsubst %,.venvs/%/.ready,sims peers libero lerobot)

$(BIN)/uv: constraints/tools.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints/tools.txt uv
	touch $@

.venv/.base: pyproject.toml $(BIN)/uv
	$(BIN)/uv pip install -q --python .venv -e .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/uv pip install -q --python .venv -c constraints/tools.txt \
		-e ".[dev,test,hdf5,zarr,rlds,hub,real,serve]"
	touch $@

# Each of these pins MuJoCo, NumPy or Python in a way that the others cannot live with.
sims := -e ".[test,metaworld,fetch,pusht,aloha,robosuite,hdf5,zarr]"
peers := -e ".[test,serve,ray]" vla-eval openpi-client openpi-server msgpack-numpy \
	tensorboard wandb
libero := -e ".[test,serve,libero]"
lerobot := -e ".[test,serve,real,pusht,lerobot]" \
	"lerobot[dataset,diffusion,smolvla,fastwam,lingbot-va,feetech]"
bench := -e ".[serve]" "lerobot[metaworld,aloha,pusht,libero,evaluation]" vla-eval py-spy \
	--excludes constraints/bench-excludes.txt

.venvs/%/.ready: pyproject.toml constraints/%.txt | $(BIN)/uv
	$(if $(filter lerobot bench,$*),$(PYTHON_LEROBOT),$(PYTHON)) -m venv --without-pip .venvs/$*
	$(BIN)/uv pip install -q --python .venvs/$* -c constraints/$*.txt $($*)
	touch $@

.SECONDARY:

clean:
	rm -rf .venv .venvs
