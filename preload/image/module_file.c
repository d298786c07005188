/* Which file a module was loaded from. */
#include "common/system.h"
#include "image/modules.h"
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

static void find_path(char path[PATH_MAX], const struct module *module, const char *name)
{
    long length = 0;
    if (module->low == getauxval(AT_SYSINFO_EHDR)) {
        snprintf(path, PATH_MAX, "[vdso]");
        return;
    }
    /* With no AT_BASE the loader itself was run, and it is what /proc names. */
    if (!name[0] && getauxval(AT_BASE) &&
        (length = SYS(readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX - 1)) > 0) {
        path[length] = '\0';
        return;
    }
    name = name[0] ? name : (const char *)getauxval(AT_EXECFN);
    length = name[0] == '/' ? 0 : SYS(getcwd, path, PATH_MAX / 2);
    size_t used = length > 0 ? (size_t)length - 1 : 0;
    snprintf(path + used, PATH_MAX - used, "%s%s", used ? "/" : "", name + (strncmp(name, "./", 2) ? 0 : 2));
}

void module_find_file(struct module *module, const char *name, char path[PATH_MAX])
{
    struct stat status = {0};
    find_path(path, module, name);
    SYS(newfstatat, AT_FDCWD, path, &status, 0);
    module->file_size = (uint64_t)status.st_size;
    module->file_time = nanoseconds(status.st_mtim);
}
