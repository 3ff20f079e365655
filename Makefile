# The entry points; docs/testing.md describes them. The work is done by CMake and by the files in scripts/.

JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 30
PHP_CONFIG ?= php-config
PREFIX ?= /usr/local
# Debian's own, which has Debian's pytest; another python3 may come first on PATH.
PYTHON ?= /usr/bin/python3

# amd64 or arm64. The build for a CPU other than this machine's goes to build/ARCH.
HOST_ARCH := $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(shell uname -m)))
ARCH = $(HOST_ARCH)
OTHER_ARCH = $(filter-out $(HOST_ARCH),amd64 arm64)
IMAGE ?= localhost/hotprobe:$(file <probes/VERSION)
OUT = $(if $(filter $(HOST_ARCH),$(ARCH)),build,build/$(ARCH))
CACHE = $(or $(HOTPROBE_CACHE),$(HOME)/.cache/hotprobe)

CCACHE := $(shell command -v ccache)
CONFIGURE = cmake -S . -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=$(CCACHE) --log-level=WARNING
BUILD = cmake --build $(1) -j $(JOBS)
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir
RIG = PYTHONPATH=tests $(PYTHON)

.PHONY: all native cross-amd64 cross-arm64 guests guest-amd64 guest-arm64 guest-arm64-signed
.PHONY: install package reference portable image php-extension demo lint format unit unit-sanitized separate fuzz workloads e2e e2e-full test test-full soak bench clean
# Each step uses all cores itself, and nothing should run beside the end-to-end tests.
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all: $(if $(filter build,$(OUT)),native,cross-$(ARCH))

native:
	@scripts/setup.sh build
	@test -f build/build.ninja || $(CONFIGURE) -B build
	@$(call BUILD,build)

cross-amd64 cross-arm64: cross-%:
	@scripts/setup.sh build $@
	@test -f build/$*/build.ninja || $(CONFIGURE) -B build/$* --toolchain cmake/Cross.cmake \
	  -DCROSS_ARCH=$* -DCROSS_ROOT=$(CACHE)/$*/libraries
	@$(call BUILD,build/$*)

# The manual and the completions come from this machine's own build.
install: native all
	@ARCH=$(ARCH) OUT=$(OUT) scripts/install.sh "$(PREFIX)" "$(DESTDIR)"
	@echo "Installed $(DESTDIR)$(PREFIX)/bin/hotprobe"

# A tarball and a .deb in dist/.
package: native all
	@ARCH=$(ARCH) OUT=$(OUT) scripts/package.sh dist

reference: all
	build/hotprobe manual --markdown > docs/reference.md

# build/hotprobe-image.tar, for both CPUs. IMAGE=NAME:TAG names it, and OTHER_ARCH= leaves it at this machine's.
image: native $(OTHER_ARCH:%=cross-%)
	@scripts/image.sh build/hotprobe-image.tar $(IMAGE) $(HOST_ARCH)=build/hotprobe \
	  $(foreach arch,$(OTHER_ARCH),$(arch)=build/$(arch)/hotprobe)

# Only the commands that need nothing of Linux, as a Mac would build them.
portable:
	@scripts/setup.sh build fuzz
	@$(CONFIGURE) -B build/portable -DCMAKE_CXX_COMPILER=clang++-19 -DHOTPROBE_PORTABLE=ON >/dev/null
	@$(call BUILD,build/portable)

# The tracing extension for one PHP. It needs only a compiler and that PHP's headers.
php-extension:
	@probes/php/build.sh "$(PHP_CONFIG)" build/php/hotprobe.so

demo: all
	@scripts/setup.sh demo
	@if scripts/setup.sh sdk && $(MAKE) -s build/workloads/shop/.built; then scripts/demo.sh php dotnet; \
	  else echo 'No .NET can be had here, so the demo shows PHP alone.'; scripts/demo.sh php; fi

lint: all
	@scripts/setup.sh unit lint
	@$(CONFIGURE) -B build >/dev/null
	@JOBS=$(JOBS) PYTHON=$(PYTHON) scripts/lint.sh

format:
	@scripts/setup.sh lint
	@PYTHON=$(PYTHON) scripts/lint.sh --fix

unit:
	@scripts/setup.sh build unit
	@$(CONFIGURE) -B build >/dev/null
	@$(call BUILD,build) --target unit_tests fuzzers
	$(CTEST) build/tests

# With clang, which builds this sooner.
unit-sanitized:
	@scripts/setup.sh build unit fuzz
	@$(CONFIGURE) -B build/asan -DCMAKE_CXX_COMPILER=clang++-19 -DHOTPROBE_SANITIZE=address,undefined >/dev/null
	@$(call BUILD,build/asan) --target unit_tests
	$(CTEST) build/asan/tests
	@$(CONFIGURE) -B build/tsan -DHOTPROBE_SANITIZE=thread >/dev/null
	@$(call BUILD,build/tsan) --target wire_test
	@# g++ 12's ThreadSanitizer cannot cope with the address randomisation of newer kernels.
	setarch --addr-no-randomize build/tsan/unit/wire_test --gtest_brief=1

# Each source file by itself, which shows an include that only its neighbours in a library's one unit provide.
separate:
	@scripts/setup.sh build
	@$(CONFIGURE) -B build/separate -DHOTPROBE_UNITY=OFF -DHOTPROBE_SANITIZE=undefined >/dev/null
	@$(call BUILD,build/separate) --target hotprobe

fuzz: all
	@scripts/setup.sh fuzz
	@$(CONFIGURE) -B build/fuzz -DCMAKE_CXX_COMPILER=clang++-19 -DHOTPROBE_FUZZ=ON \
	  -DHOTPROBE_SANITIZE=address,undefined >/dev/null
	@$(call BUILD,build/fuzz) --target fuzzers
	@JOBS=$(JOBS) scripts/fuzz.sh $(FUZZ_SECONDS) $(ONLY)

workloads: all
	@scripts/setup.sh e2e cross-$(OTHER_ARCH)
	@$(MAKE) -s $(patsubst %,build/workloads/%/.built,app self-contained single-file musl native shop judge phone \
	  packaged packaged-single-file service)

e2e: workloads
	$(PYTHON) -m pytest -m 'not full'

e2e-full: workloads portable
	@scripts/setup.sh dotnet-full php-full clickhouse-full systemd firefox
	$(PYTHON) -m pytest -m full

# On emulated machines: cgroup v2, Docker, AppArmor and Yama, and then arm64. OPTIONS go to pytest.
guests: guest-amd64 guest-arm64 guest-arm64-signed

guest-amd64: workloads
	@$(MAKE) -s image OTHER_ARCH=
	scripts/guest.sh amd64 tests/guest/run.sh $(OPTIONS)

guest-arm64 guest-arm64-signed: guest-%: workloads cross-arm64
	@scripts/setup.sh $@
	@$(call BUILD,build/arm64) --target workload_libraries
	@CXX=aarch64-linux-gnu-g++ probes/php/build.sh $(CACHE)/arm64/php-8.2-headers/php-config build/arm64/php/hotprobe.so >/dev/null
	scripts/guest.sh $* tests/guest/run.sh $(OPTIONS)

# The downloads wait for the network, so they go beside the compilers.
test:
	@scripts/setup.sh build unit cross-$(OTHER_ARCH)
	@scripts/setup.sh lint e2e & $(MAKE) all unit cross-$(OTHER_ARCH); built=$$?; wait $$! && exit $$built
	@$(MAKE) lint e2e

test-full: test unit-sanitized separate portable fuzz e2e-full guests

soak: workloads
	$(RIG) -m rig.soak $(OPTIONS)

bench: workloads
	@scripts/setup.sh php-full clickhouse-full
	$(RIG) bench/run.py $(ONLY) $(OPTIONS)

clean:
	rm -rf build

# The programs that get profiled. The harness asks for these too, so that a single test needs no `make` first.

WORKLOAD_SOURCES := $(shell find tests/workloads/app -type f) Directory.Build.props
PUBLISH = scripts/dotnet.sh publish -c Release -v quiet -o $(@D) -p:Variant=-$(notdir $(@D))

build/workloads/self-contained/.built: KIND = -p:SelfContained=true -r linux-x64
build/workloads/single-file/.built: KIND = -p:SelfContained=true -r linux-x64 -p:PublishSingleFile=true
build/workloads/musl/.built: KIND = -p:SelfContained=true -r linux-musl-x64

build/workloads/%/.built: $(WORKLOAD_SOURCES)
	$(PUBLISH) tests/workloads/app $(KIND) >&2
	@touch $@

build/workloads/judge/.built: $(wildcard tests/judge/*) Directory.Build.props
	$(PUBLISH) tests/judge >&2
	@touch $@

build/workloads/shop/.built: $(wildcard examples/shop/*) Directory.Build.props
	$(PUBLISH) examples/shop >&2
	@touch $@

build/workloads/packaged-single-file/.built: KIND = -p:SelfContained=true -r linux-x64 -p:PublishSingleFile=true
build/workloads/packaged/.built build/workloads/packaged-single-file/.built: $(wildcard tests/workloads/packaged/*)
	$(PUBLISH) tests/workloads/packaged $(KIND) >&2
	@touch $@

SERVICES = $(patsubst %,build/workloads/%/.built,service service-single-file service-musl)
build/workloads/service-single-file/.built: KIND = -p:SelfContained=true -r linux-x64 -p:PublishSingleFile=true
build/workloads/service-musl/.built: KIND = -p:SelfContained=true -r linux-musl-x64
$(SERVICES): $(shell find tests/workloads/service -type f) Directory.Build.props
	$(PUBLISH) tests/workloads/service $(KIND) >&2
	@touch $@

build/workloads/phone/.built: $(shell find tests/workloads/monovm -type f) Directory.Build.props
	$(PUBLISH) tests/workloads/monovm/app >&2
	@touch $@

# NativeAOT: with its symbols, and stripped with EventPipe built in.
build/workloads/aot/.built: KIND = -p:StripSymbols=false
build/workloads/aot-stripped/.built: KIND = -p:EventSourceSupport=true
build/workloads/aot/.built build/workloads/aot-stripped/.built: $(wildcard tests/workloads/aot/*)
	$(PUBLISH) tests/workloads/aot -r linux-x64 $(KIND) >&2
	@touch $@

build/workloads/native/.built: $(wildcard tests/workloads/native/*)
	@$(call BUILD,build) --target workload_libraries >&2
	@touch $@
