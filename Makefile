PYTHON ?= python3
BIN := .venv/bin
# Each core has a process of its own, and so BLAS needs no threads.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow test-gpu lint docs bench calibrate

demo: .venv/.base
	$(BIN)/voxlight demo --out demo-output

test: .venv/.dev
	$(PYTEST) -m "not slow and not gpu"

# The papers' demos, killed runs, a browser, and the build for any processor.
test-slow: .venv/.dev
	$(PYTEST) -m slow

# The GPU's code: on a GPU if there is one, and else on the CPU.
test-gpu: .venv/.gpu
	$(PYTEST) tests/test_gpu.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench PARTS="searchlights solver" runs only those.
bench: .venv/.base
	$(BIN)/python benchmarks/speed.py $(PARTS)

# The false-positive rate and the power of every test. PARTS picks rows by a word.
calibrate: .venv/.base
	$(BIN)/python benchmarks/calibrate.py $(PARTS)

# Runs the manual's examples, and builds it in site/.
docs: .venv/.dev
	$(PYTEST) docs
	$(BIN)/mkdocs build --strict

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# A CPU build of PyTorch comes without Triton, whose interpreter runs the kernels.
.venv/.gpu: .venv/.dev
	$(BIN)/python -m pip install --quiet --constraint constraints.txt torch==2.13.0
	$(BIN)/python -c "import triton" 2>/dev/null || $(BIN)/python -m pip install --quiet "triton==3.6.0; sys_platform == 'linux'"
	touch $@
