# Each target installs what it needs and finds missing: Debian packages on the system, and
# everything else under build/.

BUILD_PACKAGES := g++ ccache cmake ninja-build pkg-config libhwy-dev libfmt-dev \
  libflatbuffers-dev libprotozero-dev libcli11-dev nlohmann-json3-dev libtomlplusplus-dev \
  libzip-dev libjpeg-dev libpng-dev libstb-dev libexif-dev libyaml-cpp-dev libxxhash-dev
TEST_PACKAGES := libgtest-dev libgmock-dev
CROSS_PACKAGES := ccache cmake ninja-build g++-aarch64-linux-gnu qemu-user libxxhash-dev
BOCHS_PACKAGES := bochs bochs-term bochsbios vgabios mtools syslinux
SYSROOT_PACKAGES := libfmt-dev libfmt9 libhwy-dev libhwy1 \
  libgtest-dev libgmock-dev

SYSTEM_PYTHON ?= /usr/bin/python3
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 1800
JOBS ?= $(shell nproc)
INSTALL := scripts/install-packages.sh
DEMO := build/demo
VENV := build/venv
PYTHON := $(VENV)/bin/python
PYTEST_MARKS := not slow
HOSTED_TESTS := tests/test_delegate.py tests/test_provider.py
CXX_FOLDERS := bench examples include python src tests
CXX_FILES = $(shell find $(CXX_FOLDERS) -regex '.*\.\(c\|cc\|h\|hpp\)')

export CMAKE_BUILD_PARALLEL_LEVEL ?= $(JOBS)
# pip builds in a folder of its own, and ccache spares it a second compilation.
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CCACHE_DIR ?= $(CURDIR)/build/ccache
export CTEST_PARALLEL_LEVEL ?= $(JOBS)
export FERRULE_BIN := $(CURDIR)/build/bin/ferrule
export FERRULE_PLUGINS := $(CURDIR)/build/lib
ifneq ($(wildcard ../shared/zoo),)
  export FERRULE_ZOO ?= $(abspath ../shared/zoo)
endif

# Each takes a preset.
configure = cmake --preset $(1) --log-level=WARNING >/dev/null
build = $(call configure,$(1)) && cmake --build --preset $(1)

.PHONY: all install python demo bench bench-calls test test-sanitize test-threads test-arm \
  test-avx512 arm-loops test-full fuzz docs lint format clean help build-packages python-packages test-packages
.NOTPARALLEL:
.DELETE_ON_ERROR:

all: build-packages ## Build build/bin/ferrule and the libraries in build/lib
	$(call build,release)

install: all ## Install the command, the library and its headers under PREFIX
	cmake --install build --prefix $(PREFIX)

# Left alone, pip would call the compiler by another name than CMake does, and ccache would miss.
python: python-packages | $(VENV)/bin/pip ## Install the Python package in build/venv
	CXX=$${CXX:-c++} $(PYTHON) -m pip install --quiet .

demo: all $(DEMO)/detr.onnx $(DEMO)/coffee.png ## Find the objects in a photo
	build/bin/ferrule run $(DEMO)/detr.onnx $(DEMO)/coffee.png --preset examples/demo/detr.toml \
	  --labels $(DEMO)/labels.txt --draw $(DEMO)/detections.png
	@echo "Drawn in $(DEMO)/detections.png (photo: Rachel Michetti, CC0, from scikit-image)"

bench: all $(VENV)/bench-only.stamp ## Time Ferrule beside other runtimes; ARGS=--help lists the flags
	$(PYTHON) -m bench $(ARGS)

bench-calls: test-packages python $(VENV)/bench.stamp ## Time a call through Python beside one through C
	$(call build,test) --target time_calls
	$(PYTHON) -m bench.calls

test: test-packages $(VENV)/test.stamp build/old-tflite/stamp ## Run the tests
	$(call build,test)
	$(MAKE) python
	ctest --preset test
	$(PYTHON) -m pytest -m "$(PYTEST_MARKS)"

# UBSan traps, since the tables of its messages slow each start of the command. ASan prints the stack.
# The plugins run inside Python, which must start with ASan's runtime, and has leaks of its own.
test-sanitize: export ASAN_OPTIONS ?= handle_sigill=1
test-sanitize: FERRULE_BIN := $(CURDIR)/build/sanitize/bin/ferrule
test-sanitize: FERRULE_PLUGINS :=
test-sanitize: test-packages $(VENV)/test.stamp ## Run the tests under ASan and UBSan
	$(call build,sanitize)
	ctest --preset sanitize
	$(PYTHON) -m pytest -m "not slow and not peers and not installed" \
	  $(addprefix --ignore=,$(HOSTED_TESTS))
	FERRULE_PLUGINS=$(CURDIR)/build/sanitize/lib ASAN_OPTIONS=$$ASAN_OPTIONS:detect_leaks=0 \
	  LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
	  $(PYTHON) -m pytest $(HOSTED_TESTS)

test-threads: test-packages ## Run concurrent sessions under ThreadSanitizer
	$(call build,threads)
	ctest --preset threads

test-arm: build/sysroot/stamp ## Run the compiler's and kernels' tests on three emulated Arm cores
	@$(INSTALL) $(CROSS_PACKAGES)
	$(call build,aarch64)
	ctest --preset cortex-a53
	ctest --preset cortex-a76
	ctest --preset arm-max

# Threads that spin would take minutes on Bochs's one CPU, so the tests of threads are left out.
test-avx512: export FERRULE_TEST_CASES ?= 10
test-avx512: test-packages build/guest/stamp ## Run the AVX-512 kernels' tests on emulated CPUs
	@$(INSTALL) $(BOCHS_PACKAGES)
	$(call build,test) --target backends_test
	scripts/run-in-bochs.sh build/guest corei7_skylake_x build/bin/backends_test \
	  '--gtest_filter=*/avx512:InstructionSets.*-*Threads*'
	scripts/run-in-bochs.sh build/guest tigerlake build/bin/backends_test \
	  '--gtest_filter=*/avx512_*:InstructionSets.*-*Threads*'

arm-loops: build/sysroot/stamp ## Show how near the Arm inner loops come to their peaks, by llvm-mca
	@$(INSTALL) $(CROSS_PACKAGES) llvm-16
	$(call build,aarch64) --target ferrule_cpu
	$(SYSTEM_PYTHON) scripts/arm_loops.py build/aarch64

test-full: $(VENV)/neighbours.stamp ## Run all five, the first with its slow tests and many more random cases
	FERRULE_TEST_CASES=2000 $(MAKE) test PYTEST_MARKS=
	$(MAKE) test-sanitize test-threads test-arm test-avx512

fuzz: test-packages $(VENV)/test.stamp ## Fuzz each model format for FUZZ_SECONDS
	@$(INSTALL) clang-16 libclang-rt-16-dev
	$(call build,test)
	$(call build,fuzz)
	PYTHON=$(PYTHON) tests/fuzz/run.sh $(FUZZ_SECONDS)

docs: test-packages ## Write docs/operators.md from the operator tables
	$(call build,test) --target operator_page
	build/bin/operator_page > build/operators.md
	mv build/operators.md docs/operators.md

lint: test-packages python-packages $(VENV)/lint.stamp ## Check formatting, types and static analysis
	@$(INSTALL) clang-format-16 clang-tidy-16
	@clang-format-16 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(call configure,unity)
	run-clang-tidy-16 -quiet -j $(JOBS) -p build/unity
	clang-tidy-16 --quiet examples/c/*.c -- -std=c99 -Iinclude
	clang-tidy-16 --quiet examples/cpp/*.cc python/*.cc -- -std=c++20 -Iinclude \
	  $$($(PYTHON) -m pybind11 --includes | sed 's/-I/-isystem /g')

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

python-packages:
	@$(INSTALL) $(BUILD_PACKAGES) python3-dev

test-packages:
	@$(INSTALL) $(BUILD_PACKAGES) $(TEST_PACKAGES)

$(VENV)/bin/pip:
	@$(INSTALL) python3-venv ca-certificates
	$(SYSTEM_PYTHON) -m venv $(VENV)

$(VENV)/%.stamp: $(wildcard requirements/*.txt) | $(VENV)/bin/pip
	$(PYTHON) -m pip install --quiet --requirement requirements/$*.txt
	@touch $@
.PRECIOUS: $(VENV)/%.stamp

$(VENV)/bench-only.stamp: $(VENV)/bench.stamp
	$(PYTHON) -m pip install --quiet --no-deps --requirement requirements/bench-only.txt
	@touch $@

build/old-tflite/stamp: requirements/old-tflite.txt | $(VENV)/bin/pip
	$(PYTHON) -m pip install --quiet --upgrade --no-warn-conflicts --target $(@D) --requirement $<
	@touch $@

build/sysroot/stamp:
	scripts/unpack-packages.sh $(@D) arm64 $(SYSROOT_PACKAGES)
	@touch $@

build/guest/stamp:
	scripts/unpack-packages.sh $(@D) amd64 busybox-static \
	  $$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/ *Depends: //p')
	@touch $@

$(DEMO)/detr.onnx: $(wildcard examples/demo/*.py) | $(VENV)/demo.stamp
	@mkdir -p $(@D)
	$(PYTHON) -m examples.demo $@ $(DEMO)/labels.txt

$(DEMO)/coffee.png:
	scripts/unpack-packages.sh $(@D)/skimage $$(dpkg --print-architecture) python3-skimage
	mv $(@D)/skimage/usr/lib/python3/dist-packages/skimage/data/$(@F) $@
	rm -r $(@D)/skimage
