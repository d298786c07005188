# Finding the libraries, of which some are optional. After installing one, run `make clean`.

# Distributions keep these headers in a folder of their own, or not, and tracefs.h expects libtraceevent's on the path.
HEADER_PATH := $(addprefix -idirafter $(SYSROOT)/usr/include/,libiberty traceevent tracefs libtracefs)

$(BUILD)/features.mk: scripts/check-libraries scripts/packaging/libraries.mk
	@mkdir -p $(@D)
	@$< $(CC) $(CPPFLAGS) $(CFLAGS) $(HEADER_PATH) $(LDFLAGS) >$@

ifneq ($(filter-out clean dist uninstall arm64 asan,$(or $(MAKECMDGOALS),all)),)
-include $(BUILD)/features.mk
endif

# Before 2.34, glibc came as several libraries.
GLIBC_PARTS := -Wl,--push-state,--as-needed -lpthread -ldl -lrt -Wl,--pop-state

PROJECT_CFLAGS += $(HEADER_PATH) $(FEATURES) -include common/old_glibc.h
TOOL_LIBS += $(FEATURE_LIBS) $(GLIBC_PARTS)
SHIM_LIBS += $(GLIBC_PARTS)
# Without floating-point registers, gcc 8 refuses glibc's inline atof() even where it is not used.
SHIM_CFLAGS += -D__NO_INLINE__
$(SHIM_OBJECTS) $(TOOL_OBJECTS): $(BUILD)/features.mk
