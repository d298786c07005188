BUILD ?= build
CFLAGS ?= -O2 -g

PROJECT_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -Iinclude -Ipreload -MMD -MP

# The shim leaves floating-point and vector registers alone, so its hooks need not save them.
SHIM_CFLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -mgeneral-regs-only -fno-stack-protector \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE
SHIM_LDFLAGS := -shared -Wl,-z,now,-z,defs,-z,nodelete,-z,noexecstack -Wl,--version-script=preload/exports.map
SHIM_LIBS := -liberty

TOOL_CFLAGS := -Icollector
TOOL_LIBS := -ldw -lelf -lzstd -lz -ltracefs -ltraceevent -liberty -lm

ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
SHIM_SOURCES := $(shell find preload -name '*.c' -o -name '$(ARCH).S')
TOOL_SOURCES := $(shell find collector preload/common -name '*.c')
SHIM_OBJECTS := $(SHIM_SOURCES:%=$(BUILD)/shim/%.o)
TOOL_OBJECTS := $(TOOL_SOURCES:%=$(BUILD)/tool/%.o)

all: $(BUILD)/libpmcbshim.so $(BUILD)/pmcb $(BUILD)/pmcb-collect

$(BUILD)/libpmcbshim.so: $(SHIM_OBJECTS) preload/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) $(SHIM_LDFLAGS) -o $@ $(SHIM_OBJECTS) $(SHIM_LIBS)

# The shim stays out of a program that exports pmcb_is_tool.
$(BUILD)/pmcb: $(TOOL_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--export-dynamic-symbol=pmcb_is_tool -o $@ $^ $(TOOL_LIBS)

$(BUILD)/pmcb-collect: $(BUILD)/pmcb
	ln -sf pmcb $@

$(BUILD)/shim/%.o: %
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(SHIM_CFLAGS) -c -o $@ $<

$(BUILD)/tool/%.o: %
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(TOOL_CFLAGS) -c -o $@ $<

clean:
	rm -rf $(BUILD)

.PHONY: all clean

-include $(SHIM_OBJECTS:.o=.d) $(TOOL_OBJECTS:.o=.d)
