# Each target installs what it needs and finds missing: Debian packages on the system, and
# everything else under build/.

BUILD_PACKAGES := g++ cmake ninja-build pkg-config libhwy-dev libfmt-dev libflatbuffers-dev \
  libprotozero-dev libcli11-dev nlohmann-json3-dev libtomlplusplus-dev libzip-dev libjpeg-dev \
  libpng-dev libstb-dev libexif-dev
TEST_PACKAGES := libgtest-dev libgmock-dev
CROSS_PACKAGES := cmake ninja-build g++-aarch64-linux-gnu qemu-user
SYSROOT_PACKAGES := libfmt-dev libfmt9 libhwy-dev libhwy1 \
  libgtest-dev libgmock-dev

SYSTEM_PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
INSTALL := scripts/install-packages.sh
DEMO := build/demo
VENV := build/venv
PYTHON := $(VENV)/bin/python
PYTEST_MARKS := not slow
CXX_FILES = $(shell find src tests -name '*.cc' -o -name '*.h')

export CMAKE_BUILD_PARALLEL_LEVEL ?= $(JOBS)
export CTEST_PARALLEL_LEVEL ?= $(JOBS)
export FERRULE_BIN := $(CURDIR)/build/bin/ferrule
ifneq ($(wildcard ../shared/zoo),)
  export FERRULE_ZOO ?= $(abspath ../shared/zoo)
endif

# $(call build,PRESET)
build = cmake --preset $(1) --log-level=WARNING >/dev/null && cmake --build --preset $(1)

.PHONY: all demo bench test test-sanitize test-arm test-full lint format clean help \
  build-packages test-packages
.NOTPARALLEL:
.DELETE_ON_ERROR:

all: build-packages ## Build build/bin/ferrule
	$(call build,release)

demo: all $(DEMO)/detr.onnx $(DEMO)/coffee.png ## Find the objects in a photo
	build/bin/ferrule run $(DEMO)/detr.onnx $(DEMO)/coffee.png --preset examples/demo/detr.toml \
	  --labels $(DEMO)/labels.txt --draw $(DEMO)/detections.png
	@echo "Drawn in $(DEMO)/detections.png (photo: Rachel Michetti, CC0, from scikit-image)"

bench: all $(VENV)/bench.stamp ## Time Ferrule beside other runtimes; ARGS=--help lists the flags
	$(PYTHON) -m bench $(ARGS)

test: test-packages $(VENV)/test.stamp ## Run the tests
	$(call build,test)
	ctest --preset test
	$(PYTHON) -m pytest -m "$(PYTEST_MARKS)"

test-sanitize: FERRULE_BIN := $(CURDIR)/build/sanitize/bin/ferrule
test-sanitize: test-packages $(VENV)/test.stamp ## Run the tests under ASan and UBSan
	$(call build,sanitize)
	ctest --preset sanitize
	$(PYTHON) -m pytest -m "not slow and not peers"

test-arm: build/sysroot/stamp ## Run the compiler's and kernels' tests on two emulated Arm cores
	@$(INSTALL) $(CROSS_PACKAGES)
	$(call build,aarch64)
	ctest --preset cortex-a53
	ctest --preset cortex-a76

test-full: ## Run all three, the first with its slow tests and many more random cases
	FERRULE_TEST_CASES=2000 $(MAKE) test PYTEST_MARKS=
	$(MAKE) test-sanitize test-arm

lint: test-packages $(VENV)/lint.stamp ## Check formatting, types and static analysis
	@$(INSTALL) clang-format-16 clang-tidy-16
	@clang-format-16 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(call build,test)
	run-clang-tidy-16 -quiet -j $(JOBS) -p build '^$(CURDIR)/(src|tests)/'

format: $(VENV)/lint.stamp ## Format the C++ and the Python
	@$(INSTALL) clang-format-16
	@clang-format-16 -i $(CXX_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

clean: ## Remove everything built or downloaded
	rm -rf build

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "%-15s %s\n", $$1, $$2 }' Makefile

build-packages:
	@$(INSTALL) $(BUILD_PACKAGES)

test-packages:
	@$(INSTALL) $(BUILD_PACKAGES) $(TEST_PACKAGES)

$(VENV)/bin/pip:
	@$(INSTALL) python3-venv ca-certificates
	$(SYSTEM_PYTHON) -m venv $(VENV)

$(VENV)/%.stamp: $(wildcard requirements/*.txt) | $(VENV)/bin/pip
	$(PYTHON) -m pip install --quiet --requirement requirements/$*.txt
	@touch $@
.PRECIOUS: $(VENV)/%.stamp

build/sysroot/stamp:
	scripts/unpack-packages.sh $(@D) arm64 $(SYSROOT_PACKAGES)
	@touch $@

$(DEMO)/detr.onnx: $(wildcard examples/demo/*.py) | $(VENV)/demo.stamp
	@mkdir -p $(@D)
	$(PYTHON) -m examples.demo $@ $(DEMO)/labels.txt

$(DEMO)/coffee.png:
	scripts/unpack-packages.sh $(@D)/skimage $$(dpkg --print-architecture) python3-skimage
	mv $(@D)/skimage/usr/lib/python3/dist-packages/skimage/data/$(@F) $@
	rm -r $(@D)/skimage
