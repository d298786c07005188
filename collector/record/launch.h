/* Runs a command under the shim and stores its recording. */
#ifndef PMCB_LAUNCH_H
#define PMCB_LAUNCH_H

#include "common/settings.h"
#include "record/collection.h"
#include "record/kernel_options.h"

struct launch {
    char *const *command;
    const char *settings[SETTING_COUNT]; /* each replaces its variable, unless NULL */
    const char *output;
    const struct account *account;
    struct kernel_options kernel;
    bool leaves_daemons, discards_output; /* as in struct child */
    bool is_disposable;                   /* the recording is ours alone: ignore PMCB_DIR, keep nothing */
    bool announces;                       /* say what was merged even if it is just this run */
    /* Optional. Called once the output exists, while the kernel is still removing our ftrace instance. */
    void (*on_stored)(const struct launch *launch);
};

struct launch_result {
    bool stored;
    bool was_interrupted; /* as in struct child */
    int status;           /* what to exit with: the command's, or 125 to 127 */
};

/* Refuses bad settings before the command starts. Prints its errors. Signals stay captured afterwards. */
struct launch_result launch_record(const struct launch *launch);

#endif
