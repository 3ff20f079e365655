# The entry points. The work is done by CMake and by the files in scripts/.

CCACHE := $(shell command -v ccache)
CONFIGURE = cmake -S . -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=$(CCACHE) --log-level=WARNING
JOBS ?= $(shell nproc)
BUILD = cmake --build $(1) -j $(JOBS)

.PHONY: all unit unit-sanitized lint clean

all:
	@scripts/setup.sh build
	@test -f build/build.ninja || $(CONFIGURE) -B build
	@$(call BUILD,build)

unit:
	@scripts/setup.sh build unit
	@$(CONFIGURE) -B build >/dev/null
	@$(call BUILD,build) --target unit_tests fuzzers
	ctest --test-dir build/tests --output-on-failure --no-tests=error -j $(JOBS)

unit-sanitized:
	@scripts/setup.sh build unit
	@$(CONFIGURE) -B build/asan -DHOTPROBE_SANITIZE=address,undefined >/dev/null
	@$(call BUILD,build/asan) --target unit_tests
	ctest --test-dir build/asan/tests --output-on-failure --no-tests=error -j $(JOBS)

clean:
	rm -rf build

build/workloads/app/.built: $(shell find tests/workloads/app -type f)
	dotnet build tests/workloads/app -c Release -o $(@D) --disable-build-servers -v quiet --nologo
	@touch $@
