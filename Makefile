# Every target sets up what it needs, in a conda environment of its own.

ESKER_ENV ?= $(CURDIR)/.env
INSTALLER ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))

export CONDA_PREFIX := $(ESKER_ENV)
export PATH := $(ESKER_ENV)/bin:$(PATH)
export JAVA_HOME := $(ESKER_ENV)/lib/jvm
export AWS_EC2_METADATA_DISABLED := true

BUILD_TOOLS := $(ESKER_ENV)/.build-tools
TEST_TOOLS := $(ESKER_ENV)/.test-tools
BENCH_TOOLS := $(ESKER_ENV)/.bench-tools
PACKAGING := $(ESKER_ENV)/packaging
PEERS := $(ESKER_ENV)/peers
CLANG_PREFIX ?= $(ESKER_ENV)/clang
export CLANG_PREFIX
FUZZ_TOOLS := $(CLANG_PREFIX)/.fuzz-tools
CXX_FILES = $(shell find include src python tests -name '*.cc' -o -name '*.h')

# The packages that an environment file lists. Passed by name, since every installer takes that.
packages = $(shell sed -n '/^dependencies:/,$$s/^  - //p' $(1))
CHANNEL := --yes --quiet --override-channels --channel conda-forge --prefix "$(ESKER_ENV)"

.PHONY: build demo test-tools test install-test unit-test lint format bench clean
.NOTPARALLEL:

build: $(BUILD_TOOLS)
	cmake --preset release >/dev/null
	cmake --build --preset release

demo: build
	examples/demo.sh

test-tools: $(TEST_TOOLS)

unit-test: $(TEST_TOOLS)
	cmake --preset test >/dev/null
	cmake --build --preset test
	ctest --test-dir build --output-on-failure --parallel $$(nproc)

test: unit-test
	pytest $(PYTEST_FLAGS)

# Installs by pip, CMake and conda. It is quick only with the compiler cache that unit-test fills.
install-test: unit-test $(PACKAGING)/bin/rattler-build
	PATH="$$PATH:$(PACKAGING)/bin" pytest tests/install $(PYTEST_FLAGS)

HISTORIES ?= 10000
FIRST_SEED ?= 1
KILLS ?= 500
SMALL_DISK := $(CURDIR)/build/small-disk

.PHONY: soak fuzz sanitize

soak: $(TEST_TOOLS)
	cmake --preset test >/dev/null
	cmake --build --preset test --target esker simulate
	build/bin/simulate run iceberg $(FIRST_SEED) $(HISTORIES)
	build/bin/simulate run delta $(FIRST_SEED) $(HISTORIES)
	ESKER_KILLS=$(KILLS) pytest --capture=no tests/interop/test_crashes.py -k kill
	mkdir -p "$(SMALL_DISK)"
	ESKER_SMALL_DISK="$(SMALL_DISK)" unshare --map-root-user --mount sh -c \
	  'mount -t tmpfs -o size=2m none "$$ESKER_SMALL_DISK" && pytest tests/interop/test_crashes.py -k full'

fuzz: build $(FUZZ_TOOLS)
	cmake --preset fuzz >/dev/null
	cmake --build --preset fuzz
	python tests/fuzz/fuzz.py $(FUZZ_FLAGS)

# address, undefined or thread
SANITIZER ?= address

# The sanitizers cannot see into Arrow's own allocator.
sanitize: export ARROW_DEFAULT_MEMORY_POOL := system
sanitize: $(TEST_TOOLS)
	cmake --preset $(SANITIZER) >/dev/null
	cmake --build --preset $(SANITIZER)
	ctest --test-dir build/$(SANITIZER) --output-on-failure --parallel $$(nproc)

lint: $(TEST_TOOLS)
	clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check --quiet
	ruff check --quiet
	mypy
	tools/tidy

format: $(TEST_TOOLS)
	clang-format -i $(CXX_FILES)
	ruff format --quiet

bench: build $(TEST_TOOLS) $(BENCH_TOOLS)
	python bench/run.py --peers "$(PEERS)/bin/python" $(BENCH_FLAGS)

clean:
	rm -rf build

$(BUILD_TOOLS): environment.yml
	@test -n "$(INSTALLER)" || { echo "Install micromamba, mamba or conda first." >&2; exit 1; }
	"$(INSTALLER)" $(if $(wildcard $(ESKER_ENV)/conda-meta),install,create) $(CHANNEL) $(call packages,$<)
	touch "$@"

# Maven trusts what the system's Java does, where there is one.
SYSTEM_TRUST := $(addprefix -Djavax.net.ssl.trustStore=,$(wildcard /etc/ssl/certs/java/cacerts))

$(TEST_TOOLS): $(BUILD_TOOLS) tests/environment.yml tests/requirements.txt tests/jars.txt
	"$(INSTALLER)" install $(CHANNEL) $(call packages,environment.yml) $(call packages,tests/environment.yml)
	pip install --quiet --root-user-action ignore --requirement tests/requirements.txt
	rm -rf "$(ESKER_ENV)/share/esker-test-jars"
	for jar in $$(cat tests/jars.txt); do \
	  MAVEN_OPTS="$(SYSTEM_TRUST) $$MAVEN_OPTS" mvn --quiet --batch-mode --update-snapshots dependency:copy \
	    -Dartifact=$$jar -DoutputDirectory="$(ESKER_ENV)/share/esker-test-jars" || exit 1; \
	done
	touch "$@"

$(PACKAGING)/bin/rattler-build:
	"$(INSTALLER)" create --yes --quiet --override-channels --channel conda-forge --prefix "$(PACKAGING)" rattler-build patchelf

# The peers run as their makers ship them, apart from the versions that the tests pin.
$(BENCH_TOOLS): $(BUILD_TOOLS) bench/requirements.txt
	python -m venv "$(PEERS)"
	"$(PEERS)/bin/pip" install --quiet --upgrade --requirement bench/requirements.txt
	touch "$@"

$(FUZZ_TOOLS): tests/fuzz/environment.yml | $(BUILD_TOOLS)
	"$(INSTALLER)" $(if $(wildcard $(CLANG_PREFIX)/conda-meta),install,create) --yes --quiet \
	  --override-channels --channel conda-forge --prefix "$(CLANG_PREFIX)" $(call packages,$<)
	touch "$@"
