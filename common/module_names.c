#include "common/module_names.h"
#include "common/names.h"
#include <string.h>

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool module_is_runtime(const char *path)
{
    static const char *const runtimes[] = {
        "[vdso]",    "ld-linux",     "libc.so",    "libm.so",      "libpthread.so", "librt.so",
        "libdl.so",  "libstdc++.so", "libc++.so",  "libc++abi.so", "libgcc_s.so",   "libgomp.so",
        "libomp.so", "libatomic.so", "libasan.so", "libtsan.so",   "libunwind.so"};
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (strncmp(base_name(path), runtimes[i], strlen(runtimes[i])) == 0)
            return true;
    return false;
}

bool module_path_matches(const char *glob, const char *path)
{
    const char *name = base_name(path);
    for (size_t length = 1; name[length - 1]; length++)
        if ((!name[length] || name[length] == '.') && glob_matches(glob, name, length))
            return true;
    return glob_matches(glob, path, strlen(path));
}
