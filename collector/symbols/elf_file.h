/* ELF files whose paths and contents are not trusted. */
#ifndef PMCB_SYMBOLS_ELF_FILE_H
#define PMCB_SYMBOLS_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

struct build_id {
    const uint8_t *bytes;
    size_t size; /* 0 if there is none */
};

/* Sections are read, not mapped: a file that is cut short meanwhile must not raise SIGBUS. */
struct elf_file {
    Elf *elf; /* NULL if it is not open, which every function here accepts */
    int fd;
    struct stat status;
    char *image; /* if it is in memory */
};

/* These return 0 or a negative errno; -ENOEXEC for anything but a regular ELF file. */
int elf_file_open(struct elf_file *file, const char *path);
int elf_file_adopt(struct elf_file *file, int fd);                         /* takes `fd` even when it fails */
int elf_file_adopt_image(struct elf_file *file, char *image, size_t size); /* likewise */
int elf_file_open_vdso(struct elf_file *file);                             /* this process's own */

/* Gives the descriptor back, since modules can outnumber them. What was read so far stays readable. */
void elf_file_finish_reading(struct elf_file *file);
void elf_file_close(struct elf_file *file);

struct build_id elf_file_build_id(const struct elf_file *file);
bool elf_file_has_build_id(const struct elf_file *file, struct build_id id);
bool elf_file_was_modified(const struct elf_file *file); /* since it was opened */

bool elf_file_imports(const struct elf_file *file, const char *name);

/* Sections with no contents in this file, as a debug file has many, are not found. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Data *elf_file_contents(const struct elf_file *file, const char *name, GElf_Shdr *header);

#endif
