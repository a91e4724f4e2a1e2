# Shortcuts around CMake, which also install the Debian packages that they lack.

BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)

BUILD_PACKAGES = gcc libc6-dev cmake libgc-dev libzydis-dev libdw-dev
LIGHT_CLIENTS = guile-3.0 neko w3m
CLIENTS = $(LIGHT_CLIENTS) ecl crystal nix-bin poke asymptote
TEST_PACKAGES = $(BUILD_PACKAGES) g++ pkg-config libcmocka-dev spin libhttp-parser-dev libuv1-dev \
	python3 clang clang-19 tcc
BENCH_PACKAGES = $(BUILD_PACKAGES) $(CLIENTS) libmimalloc-dev golang-go sbcl default-jdk-headless python3 \
	g++ libboost-fiber-dev libhttp-parser-dev wrk
LINT_PACKAGES = $(TEST_PACKAGES) libmimalloc-dev libboost-fiber-dev clang-format clang-tidy \
	shellcheck flake8 mypy git

# $(1): options for CMake. $(2): targets, or none for all.
define build
cmake -S . -B $(BUILD) --log-level=WARNING $(1) $(CMAKE_FLAGS)
+cmake --build $(BUILD) -j $(JOBS) $(if $(2),--target $(2))
endef

MAKEFLAGS += --no-print-directory
.PHONY: all run test test-full bench lint clean

all:
	@scripts/need-packages $(BUILD_PACKAGES)
	$(call build)

run:
	@scripts/need-packages $(BUILD_PACKAGES)
	$(call build,,threads threads-on-libgc)
	@$(BUILD)/examples/threads
	@$(BUILD)/examples/threads-on-libgc

test:
	@scripts/need-packages $(TEST_PACKAGES) $(LIGHT_CLIENTS)
	$(call build,-DTENURE_TESTS=ON)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure $(CTEST_FLAGS)

test-full: test
	@scripts/need-packages python3 $(CLIENTS) libevent-dev libpcre3-dev
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure -C full -L full
	for model in tests/model/*.pml; do tests/model/check.sh $$model thorough || exit; done
	python3 tests/mutants.py
	ctest --test-dir $(BUILD) -j $$(($(JOBS) * 3)) --output-on-failure -LE once --repeat until-fail:10

# ONLY=gc/binary-trees or ONLY=gc narrows it. BENCH_FLAGS go to bench/run.py.
bench:
	@scripts/need-packages $(BENCH_PACKAGES)
	$(call build,-DTENURE_BENCH=ON)
	python3 bench/run.py --build $(BUILD) $(if $(ONLY),--only $(ONLY)) $(BENCH_FLAGS)

lint:
	@scripts/need-packages $(LINT_PACKAGES)
	scripts/lint $(BUILD)/lint

clean:
	rm -rf $(BUILD)
