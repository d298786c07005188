/*
 * The lines of a trace, out of whatever it came in: gzip, the zlib stream of `atrace -z`, the page that
 * systrace writes, or the string "systemTraceEvents" of a Chrome trace. All are read as a stream.
 */
#ifndef PMCB_FTRACE_TEXT_INPUT_H
#define PMCB_FTRACE_TEXT_INPUT_H

#include "ftrace/text.h"

enum text_wrapping { WRAPPED_IN_NOTHING, WRAPPED_IN_HTML, WRAPPED_IN_JSON };

struct input_summary {
    int error; /* an errno; EILSEQ if the compressed data or the JSON is damaged */
    enum text_wrapping wrapping;
    uint64_t chrome_events; /* of the JSON's own, which are not read */
};

struct input_line {
    char text[MAX_LINE_BYTES]; /* without its end, whichever kind that is, or what does not fit */
    uint64_t number;
    bool is_cut;     /* it has no end */
    bool ends_block; /* of the page's data, so the next line does not continue it */
};

struct text_input;

/* Takes the descriptor. */
struct text_input *text_input_open(int fd);

/* Start with a zeroed line, and pass it each time. */
bool text_input_next(struct text_input *input, struct input_line *line);

struct input_summary text_input_close(struct text_input *input);

#endif
