BUILD ?= build
CFLAGS ?= -O2 -g

# The last part of BUILD selects a variant, so that one directory never mixes objects of two kinds.
# The shim runs inside other people's programs and is never sanitized.
VARIANT := $(notdir $(BUILD))
ifeq ($(VARIANT),arm64)
  SYSROOT ?= $(shell tests/rigs/pmu-guest prepare >&2 && tests/rigs/pmu-guest sysroot)
  override CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)
else ifeq ($(VARIANT),asan)
  override CC := clang
  SANITIZE := -O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=address,undefined,fuzzer-no-link \
	-fno-sanitize-recover=all
else ifeq ($(VARIANT),tsan)
  override CC := clang
  SANITIZE := -O1 -gline-tables-only -fsanitize=thread
endif

# CI sets WERROR=-Werror. A newer compiler's warnings must not stop a user's build.
PROJECT_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -Iinclude -iquote .

# The shim leaves floating-point and vector registers alone, so its hooks need not save them.
SHIM_CFLAGS := -Ipreload -fPIC -fvisibility=hidden -ftls-model=initial-exec -mgeneral-regs-only -fno-stack-protector \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE
SHIM_LDFLAGS := -shared -Wl,-z,now,-z,defs,-z,nodelete,-z,noexecstack -Wl,--version-script=preload/exports.map
SHIM_LIBS := -liberty

TOOL_CFLAGS := -Icollector $(SANITIZE)
TOOL_LIBS := -ldw -lelf -lzstd -lz -llzma -ltracefs -ltraceevent -liberty -lncursesw -ltinfo -lm

ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
SHIM_SOURCES := $(sort $(shell find preload common -name '*.c' -o -name '$(ARCH).S'))
TOOL_SOURCES := $(sort $(shell find collector common -name '*.c'))
SHIM_OBJECTS := $(SHIM_SOURCES:%=$(BUILD)/shim/%.o)
TOOL_OBJECTS := $(TOOL_SOURCES:%=$(BUILD)/tool/%.o)

all: $(BUILD)/libpmcbshim.so $(BUILD)/pmcb $(BUILD)/pmcb-collect

arm64 asan:
	$(MAKE) BUILD=$(BUILD)/$@

$(BUILD)/libpmcbshim.so: $(SHIM_OBJECTS) preload/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) $(SHIM_LDFLAGS) -o $@ $(SHIM_OBJECTS) $(SHIM_LIBS)

# The shim stays out of a program that exports pmcb_is_tool.
$(BUILD)/pmcb: $(TOOL_OBJECTS)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,--export-dynamic-symbol=pmcb_is_tool -o $@ $^ $(TOOL_LIBS)

$(BUILD)/pmcb-collect: | $(BUILD)/pmcb
	ln -sf pmcb $@

$(BUILD)/shim/%.o: %
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(SHIM_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/tool/%.o: %
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(TOOL_CFLAGS) -MMD -MP -c -o $@ $<

bench: all
	scripts/install-packages bench
	PMCB_BUILD=$(BUILD) scripts/bench $(BENCH)

soak: all
	PMCB_BUILD=$(BUILD) scripts/soak $(SOAK)

$(BUILD)/tool/collector/views/html/page.c.o: $(wildcard collector/views/html/page/*)

# pmcb doctor --verify carries two builds of a small program.
KNOWN_LOOPS := $(BUILD)/known_loops_hooked $(BUILD)/known_loops_plain
$(KNOWN_LOOPS): scripts/workloads/known_loops.c collector/doctor/known_loops.h
	@mkdir -p $(@D)
	$(CC) -O2 $(if $(filter %hooked,$@),-finstrument-functions) -o $@ $<
$(BUILD)/tool/collector/doctor/verify.c.o: $(KNOWN_LOOPS)
$(BUILD)/tool/collector/doctor/verify.c.o: TOOL_CFLAGS += -DBUILD_DIRECTORY='"$(BUILD)"'

clean:
	rm -rf $(BUILD)

.PHONY: all arm64 asan bench soak clean
.DELETE_ON_ERROR:

include scripts/packaging/rules.mk tests/rules.mk
-include $(SHIM_OBJECTS:.o=.d) $(TOOL_OBJECTS:.o=.d)
