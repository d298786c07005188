/*
 * Descriptors that stay open inside somebody else's program. They sit far above the numbers that it
 * uses, and since it may close or overwrite them, each is checked before use.
 */
#ifndef PMCB_DESCRIPTOR_H
#define PMCB_DESCRIPTOR_H

#include <stdbool.h>
#include <stdint.h>

/* Closes `fd`, and returns a high copy of it with FD_CLOEXEC, or -errno. */
int descriptor_move_high(int fd);

/* A file that is opened again if its descriptor was taken away. */
struct kept_file {
    _Atomic int fd; /* below 0 if it is not open */
    int flags;
    uint64_t device, inode;
};

/* Takes over `fd`, which was opened with `flags`, or records that it failed to open. */
void kept_file_init(struct kept_file *file, int fd, int flags);

bool kept_file_is(const struct kept_file *file, int fd);

/* Returns a descriptor that is still this file, or -errno. */
int kept_file_get(struct kept_file *file, const char *path);

void kept_file_close(struct kept_file *file);

#endif
