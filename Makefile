# Thin wrappers round the `fieldmark` command. Each sets up .venv when it is missing or out of date.
PYTHON ?= python3
BIN := .venv/bin
EXP ?= qa/wikiqa
WORKERS ?= 2
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

ifdef DATA
export FIELDMARK_DATA := $(DATA)
endif

.PHONY: help demo run sweep-cells dashboard check-device test test-slow lint wheel bench

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: .venv/.base ## every model on built-in samples; ARGS go to the first
	@$(BIN)/fieldmark run demo $(ARGS)
	@$(BIN)/fieldmark run demo/faq
	@$(BIN)/fieldmark run demo/birds
	@$(BIN)/fieldmark check fieldmark/samples/coffee.jpg "A cup of coffee and a knife on a red saucer." \
		--quick --tagger lexicon --out runs/checked.png

run: .venv/.base ## train and test: EXP=qa/wikiqa DATA=folder ARGS="cells=32"
	@$(BIN)/fieldmark run $(EXP) $(ARGS)

sweep-cells: .venv/.base ## 0, 2, 16, 32 and 64 memory cells over 3 seeds; takes EXP, DATA and ARGS
	@$(BIN)/fieldmark sweep $(EXP) cells=0,2,16,32,64 seed=0,1,2 $(ARGS)

dashboard: .venv/.dashboard ## create the standard W&B dashboard: ARGS="ENTITY [PROJECT]"
	@$(BIN)/python -m fieldmark.dashboard $(ARGS)

check-device: .venv/.base ## try every model on this machine's GPUs against the CPU, with no download and no data
	@$(BIN)/python -m fieldmark.check_device $(ARGS)

test: lint ## lint, then run the quick tests; WORKERS=0 runs them in one process
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: .venv/.dev ## the end-to-end tests, which start processes or train several runs
	$(PYTEST) -m slow $(ARGS)

lint: .venv/.dev ## ruff, mypy and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

wheel: .venv/.dev ## install a built wheel, then the git URL, in a clean environment, and run the demo from each
	.ci/check-install

bench: .venv/.bench .venv/.backends ## measure the figures of docs/results.md: DATA=folder, ARGS="speed" for one part
	@$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) .ci/get_torch.py --check
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time." >&2
	@$(BIN)/python .ci/get_torch.py >&2
	@$(INSTALL) . >&2
	@$(BIN)/python .ci/get_tagger.py >&2
	@touch $@

.venv/.backends: benchmarks/speed/backends.txt | $(BIN)/python
	@rm -rf .venv/backends
	@$(BIN)/python -m pip install --quiet --no-deps --target .venv/backends --requirement $< >&2
	@touch $@

.venv/.dev .venv/.bench .venv/.dashboard: .venv/.%: .venv/.base
	@$(INSTALL) ".[$*]" >&2
	@touch $@
