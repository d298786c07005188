#include "common/names.h"
#include "common/system.h"
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <demangle.h>

/* Matches one character against the element at `*pattern`, and moves past that element. */
static bool element_matches(const char **pattern, char c)
{
    const char *next = *pattern;
    if (*next == '[') {
        bool negated = next[1] == '!' || next[1] == '^', found = false;
        const char *first = next + 1 + negated, *at = first;
        for (; *at && (*at != ']' || at == first); at++) {
            bool is_range = at[1] == '-' && at[2] && at[2] != ']';
            found |= is_range ? c >= at[0] && c <= at[2] : c == at[0];
            at += is_range ? 2 : 0;
        }
        if (*at) {
            *pattern = at + 1;
            return found != negated;
        }
    }
    bool is_escaped = *next == '\\' && next[1];
    *pattern = next + 1 + is_escaped;
    return next[is_escaped] == c || *next == '?';
}

bool glob_matches(const char *pattern, const char *text, size_t length)
{
    const char *after_star = NULL;
    size_t retry = 0;
    for (size_t at = 0; at < length;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = at;
        } else if (*pattern && element_matches(&pattern, text[at])) {
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = ++retry;
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

static void append(const char *piece, size_t size, void *text)
{
    size_t used = strlen(text), part = least(size, LONGEST_NAME - 1 - used);
    memcpy((char *)text + used, piece, part);
    ((char *)text)[used + part] = '\0';
}

static void drop_template_arguments(char *plain, const char *name)
{
    for (int depth = 0; *name; name++) {
        depth += *name == '<';
        if (!depth)
            *plain++ = *name;
        depth -= *name == '>' && depth;
    }
    *plain = '\0';
}

void function_names_find(struct function_names *names, const char *symbol, const char *twin)
{
    char *base = names->text[0], *full = names->text[1], *bare = names->text[2];
    base[0] = full[0] = bare[0] = '\0';
    append(symbol, strcspn(symbol, ".@"), base); /* without .isra.0, .cold or a version */
    names->count = 0;
    names->all[names->count++] = base;
    if (twin != symbol)
        names->all[names->count++] = twin;
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') || strlen(symbol) >= LONGEST_NAME)
        return;
#ifdef HAVE_RUST_DEMANGLER
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, bare)) {
        names->all[names->count++] = bare;
        return;
    }
#endif
    bare[0] = '\0';
    if (cplus_demangle_v3_callback(base, DMGL_NO_OPTS, append, bare) &&
        cplus_demangle_v3_callback(base, DMGL_PARAMS | DMGL_ANSI, append, full)) {
        drop_template_arguments(names->text[3], bare);
        names->all[names->count++] = bare;
        names->all[names->count++] = full;
        names->all[names->count++] = names->text[3];
    }
}

enum match name_matches(const char *pattern, const struct function_names *names)
{
    for (unsigned i = 0; i < names->count; i++) {
        if (!strcmp(pattern, names->all[i]))
            return MATCHES_NAME;
        if (glob_matches(pattern, names->all[i], strlen(names->all[i])))
            return MATCHES_GLOB;
    }
    return MATCHES_NOT;
}
