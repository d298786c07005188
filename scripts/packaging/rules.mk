# Installing, and making packages.

include scripts/packaging/libraries.mk

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
LDCONFIG ?= /sbin/ldconfig

VERSION := $(shell sed -n 's/.*PMCB_VERSION "\(.*\)"/\1/p' collector/base/version.h)

# pmcb looks for its shim and its headers relative to itself, and then in these places.
PLACES := -DPMCB_LIBDIR='"$(LIBDIR)"' -DPMCB_INCLUDEDIR='"$(INCLUDEDIR)"'
PLACE_USERS := $(addprefix $(BUILD)/tool/collector/,record/shim_path.c.o commands/flags.c.o)
$(PLACE_USERS): TOOL_CFLAGS += $(PLACES)
$(PLACE_USERS): $(BUILD)/places
$(BUILD)/places: FORCE
	@mkdir -p $(@D)
	@echo $(PLACES) | cmp -s - $@ || echo $(PLACES) >$@

# A cross build names a pmcb that runs on this machine.
NATIVE_PMCB ?= $(BUILD)/pmcb
$(BUILD)/manual/pmcb.1: $(NATIVE_PMCB)
	rm -rf $(@D) && mkdir -p $(@D)
	$(NATIVE_PMCB) manual $(@D)

manual: $(BUILD)/manual/pmcb.1

reference: manual
	cp $(BUILD)/manual/reference.md docs/reference.md

# Outside the loader's own directories, a bare LD_PRELOAD=libpmcbshim.so is found through its cache.
REFRESH_LOADER = if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then $(LDCONFIG); fi

install: all manual
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(BUILD)/pmcb
	ln -sf pmcb "$(DESTDIR)$(BINDIR)/pmcb-collect"
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libpmcbshim.so
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" include/pmcb*.h
	sed -e 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' \
		scripts/packaging/pmcb.pc.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/pmcb.pc"
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(BUILD)/manual/*.1
	install -D -m 644 $(BUILD)/manual/pmcb.bash "$(DESTDIR)$(COMPLETIONDIR)/pmcb"
	ln -sf pmcb "$(DESTDIR)$(COMPLETIONDIR)/pmcb-collect"
	$(REFRESH_LOADER)

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)"/pmcb "$(DESTDIR)$(BINDIR)"/pmcb-collect
	rm -f "$(DESTDIR)$(LIBDIR)"/libpmcbshim.so "$(DESTDIR)$(LIBDIR)"/pkgconfig/pmcb.pc
	rm -f "$(DESTDIR)$(INCLUDEDIR)"/pmcb.h "$(DESTDIR)$(INCLUDEDIR)"/pmcb-fentry.h
	rm -f "$(DESTDIR)$(MANDIR)"/man1/pmcb.1 "$(DESTDIR)$(MANDIR)"/man1/pmcb-*.1
	rm -f "$(DESTDIR)$(COMPLETIONDIR)"/pmcb "$(DESTDIR)$(COMPLETIONDIR)"/pmcb-collect
	$(REFRESH_LOADER)

deb: all manual
	rm -rf $(BUILD)/deb
	$(MAKE) -o $(BUILD)/places install DESTDIR=$(BUILD)/deb/debian/pmcb PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	scripts/packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=pmcb-$(VERSION)/ -o $(BUILD)/pmcb-$(VERSION).tar.gz HEAD

.PHONY: manual reference install uninstall deb dist FORCE
