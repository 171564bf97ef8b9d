PYTHON ?= python3
PIP_INSTALL = -m pip install --quiet --constraint constraints.txt
PYTEST = -m pytest --numprocesses 2 --dist loadfile
# KenLM is built from source. Without a compiler, its tests skip.
KENLM = $(if $(shell command -v c++),$(COMMA)perplexity)
COMMA = ,
QUICK_TOOLS = beautifulsoup4 openpyxl pandas playwright python-docx python-pptx
QUICK_EXTRAS = ray,spark,s3,chinese,office,trafilatura$(KENLM)

.PHONY: demo test quick test-torch test-oldest test-newest lint docs bench

demo: .venv/installed
	.venv/bin/python examples/zip_installed_packages.py data/code/input
	.venv/bin/dpk run code -i data/code/input -o data/code/output

test: .venv/installed-for-tests
	.venv/bin/python $(PYTEST) --ignore tests/with_torch

quick: .venv/installed-for-tests
	.venv/bin/python $(PYTEST) --ignore tests/with_torch -m "not slow"

# transformers excludes tokenizers 1.0, so whatever needs it has an environment of its own.
test-torch: .venv-torch/installed
	.venv-torch/bin/python $(PYTEST) tests/with_torch

# The quick tests on the two ends of the versions that pyproject.toml allows.
test-oldest: RESOLUTION = lowest-direct
test-newest: RESOLUTION = highest
test-oldest test-newest: .venv/installed-for-tests
	.venv/bin/uv venv --quiet --clear --python .venv/bin/python .venv-$@
	.venv/bin/uv pip install --quiet --python .venv-$@ --resolution $(RESOLUTION) --editable ".[$(QUICK_EXTRAS)]"
	.venv/bin/uv pip install --quiet --python .venv-$@ --editable ".[test]" $(QUICK_TOOLS)
	.venv-$@/bin/python $(PYTEST) --ignore tests/with_torch --ignore tests/deploy -m "not slow"

lint: .venv/installed-for-tests
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/installed
	.venv/bin/python -m dpk_assets.reference > docs/transforms.md

bench: .venv/installed-for-tests
	.venv/bin/python -m benchmarks.peers $(if $(SIZE),--size $(SIZE))

%/bin/python:
	$(PYTHON) -m venv $*

.venv/installed: pyproject.toml constraints.txt | .venv/bin/python
	.venv/bin/python $(PIP_INSTALL) --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | .venv/bin/python
	.venv/bin/python $(PIP_INSTALL) --editable ".[dev,ray,spark,s3,k8s,kfp$(KENLM)]"
	touch $@ .venv/installed

.venv-torch/installed: pyproject.toml constraints.txt | .venv-torch/bin/python
	.venv-torch/bin/python $(PIP_INSTALL) torch==2.13.0
	.venv-torch/bin/python $(PIP_INSTALL) --editable ".[dev-torch,vision,training,ray,spark,s3$(KENLM)]"
	# verl's own requirements would replace transformers. Its data and reward modules import only these.
	.venv-torch/bin/python $(PIP_INSTALL) --no-deps verl tensordict pyvers pylatexenc
	touch $@
