# Finding the libraries, of which some are optional. After installing one, run `make clean`.

# Distributions keep these headers in a folder of their own, or not, and tracefs.h expects libtraceevent's on the path.
HEADER_PATH := $(addprefix -idirafter $(SYSROOT)/usr/include/,libiberty traceevent tracefs libtracefs)

$(BUILD)/features.mk: scripts/check-libraries
	@mkdir -p $(@D)
	@$< $(CC) $(CPPFLAGS) $(CFLAGS) $(HEADER_PATH) $(LDFLAGS) >$@

ifneq ($(filter-out clean dist uninstall arm64 asan,$(or $(MAKECMDGOALS),all)),)
-include $(BUILD)/features.mk
endif

PROJECT_CFLAGS += $(HEADER_PATH) $(FEATURES)
TOOL_LIBS += $(FEATURE_LIBS)
$(SHIM_OBJECTS) $(TOOL_OBJECTS): $(BUILD)/features.mk
