#!/usr/bin/env bash
# A recursive, parallel build with gcc: the job server, vfork, and SIGCHLD during a read.
set -eu
mkdir parts
for ((i = 0; i < 3 * SIZE; i++)); do
    printf '#include <stdio.h>\n__attribute__((constructor)) void part%d(void) { puts("part %d"); }\n' \
        "$i" "$i" >"parts/$i.c"
done
echo 'int main(void) { return 0; }' >main.c
cat >parts/Makefile <<'END'
all: $(patsubst %.c,%.o,$(wildcard *.c))
END
cat >Makefile <<'END'
prog: main.o parts ; $(CC) -o $@ main.o parts/*.o
parts: ; $(MAKE) -C $@
broken: prog ; false
.PHONY: parts
END
make -s -j2 CFLAGS=-O2
./prog | sort
make -s -j2 broken
