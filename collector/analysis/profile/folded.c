/* A notice about functions that stand for others too. */
#include "analysis/profile/source.h"
#include "common/module_names.h"

#define SHARE_WORTH_A_NOTICE 0.02

static bool matters(const struct profile *profile, const struct function *function)
{
    return (double)function->costs.calls > SHARE_WORTH_A_NOTICE * (double)profile->totals.calls ||
           (double)function->costs.self[EVENT_CPU] >
               SHARE_WORTH_A_NOTICE * (double)profile->totals.placed[EVENT_CPU];
}

void describe_folded_functions(struct profile *profile)
{
    const struct function *costliest = NULL;
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        if (*function->aliases && !module_is_runtime(function->module) && matters(profile, function) &&
            (!costliest || function->costs.self[EVENT_CPU] > costliest->costs.self[EVENT_CPU]))
            costliest = function;
    }
    if (costliest)
        profile_add_notice(profile, NOTICE_INFO,
                           "%.200s shares its code with %.300s, so it has their calls and costs too; to keep "
                           "them apart, build with -fno-ipa-icf and link without --icf",
                           costliest->short_name, costliest->aliases);
}
