/* Which of a module's instructions an address in its run-time hooks stands for (include/stubs.h). */
#ifndef PMCB_SAMPLING_STUB_MAP_H
#define PMCB_SAMPLING_STUB_MAP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One of a list, so that a plan is read once for all the processes that use it. */
struct stub_map;

/* NULL unless `mapped_path` is that of stubs, and their plan can be read. */
const struct stub_map *stub_map_find(struct stub_map **list, pid_t pid, const char *mapped_path,
                                     uint64_t *bias);
void stub_maps_free(struct stub_map *list);

struct stub_origin {
    uint64_t address; /* in the module */
    uint32_t pushed;  /* by the stub, beyond what that instruction's rule knows */
};

/* False in the head of the stubs, which is the shim's own code. */
bool stub_map_origin(const struct stub_map *map, uint64_t offset, struct stub_origin *origin);

/* For a jump that was put in padding, the patched instruction; otherwise the address itself. */
uint64_t stub_map_leave_island(const struct stub_map *map, uint64_t address);

#endif
