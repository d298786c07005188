#include "common/suggest.h"
#include <string.h>

enum { LONGEST = 64 };

static char folded(char c)
{
    if (c == '_')
        return '-';
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours each count one. */
static unsigned edit_distance(const char *a, unsigned a_length, const char *b, unsigned b_length)
{
    unsigned rows[3][LONGEST + 1] = {{0}};
    for (unsigned i = 0; i <= a_length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (unsigned j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1,
                             above[j - 1] + (folded(a[i - 1]) != folded(b[j - 1])));
            if (i > 1 && j > 1 && folded(a[i - 1]) == folded(b[j - 2]) &&
                folded(a[i - 2]) == folded(b[j - 1]))
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    unsigned typed_length = (unsigned)strnlen(suggestion->typed, LONGEST);
    unsigned distance =
        edit_distance(suggestion->typed, typed_length, candidate, (unsigned)strnlen(candidate, LONGEST));
    if (distance <= 1 + typed_length / 5 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
