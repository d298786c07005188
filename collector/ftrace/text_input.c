#include "ftrace/text_input.h"

#include "base/memory.h"
#include "ftrace/json_string.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { BLOCK_BYTES = 64 << 10, ZLIB_FIRST_BYTE = 0x78, LATEST_ATRACE_LINE = 8 };

struct text_input {
    gzFile file;
    struct input_summary summary;
    bool has_text, is_in_data, follows_return;
    struct json_string json;

    bool is_inflating;
    z_stream stream;
    uint8_t packed[BLOCK_BYTES];

    const uint8_t *next, *end;
    uint8_t block[BLOCK_BYTES];
};

static size_t read_file(struct text_input *input, uint8_t *block)
{
    int size = gzread(input->file, block, BLOCK_BYTES), error = errno, status;
    gzerror(input->file, &status);
    if (size <= 0 && status != Z_OK)
        input->summary.error = status == Z_ERRNO ? error : EILSEQ;
    return size > 0 ? (size_t)size : 0;
}

/* What follows the zlib stream is plain again. */
static size_t read_inflated(struct text_input *input)
{
    z_stream *stream = &input->stream;
    stream->next_out = input->block;
    stream->avail_out = BLOCK_BYTES;
    while (stream->avail_out == BLOCK_BYTES) {
        if (!stream->avail_in) {
            stream->next_in = input->packed;
            stream->avail_in = (uInt)read_file(input, input->packed);
        }
        int status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_STREAM_END && stream->avail_out == BLOCK_BYTES) {
            input->is_inflating = false;
            memcpy(input->block, stream->next_in, stream->avail_in);
            return stream->avail_in ?: read_file(input, input->block);
        }
        if (status != Z_OK && status != Z_STREAM_END) {
            input->summary.error = input->summary.error ?: EILSEQ;
            return 0;
        }
    }
    return BLOCK_BYTES - stream->avail_out;
}

static int peek_byte(struct text_input *input)
{
    if (input->next == input->end && !input->summary.error) {
        input->next = input->block;
        input->end =
            input->block + (input->is_inflating ? read_inflated(input) : read_file(input, input->block));
    }
    return input->next < input->end ? *input->next : EOF;
}

static int take_byte(void *context)
{
    struct text_input *input = context;
    return peek_byte(input) == EOF ? EOF : *input->next++;
}

static void begin_inflating(struct text_input *input)
{
    if (input->follows_return && peek_byte(input) == '\n')
        input->next++;
    input->follows_return = false;
    if (peek_byte(input) != ZLIB_FIRST_BYTE || input->stream.state)
        return;
    input->stream.avail_in = (uInt)(input->end - input->next);
    input->stream.next_in = memcpy(input->packed, input->next, input->stream.avail_in);
    input->next = input->end;
    input->is_inflating = true;
    if (inflateInit(&input->stream) != Z_OK)
        out_of_memory();
}

static bool opens_json(const char *text, const char *end)
{
    char opening[3] = "";
    for (size_t count = 0; text < end && count < 2; text++)
        if (!strchr(" \t\r\n", *text))
            opening[count++] = *text;
    return strcmp(opening, "{\"") == 0 || strcmp(opening, "[{") == 0;
}

struct text_input *text_input_open(int fd)
{
    struct text_input *input = xcalloc(1, sizeof *input);
    if (!(input->file = gzdopen(fd, "rb")))
        out_of_memory();
    input->json = (struct json_string){.key = "systemTraceEvents", .read = take_byte, .context = input};
    if (peek_byte(input) != EOF && input->end - input->next >= 3 &&
        memcmp(input->next, BYTE_ORDER_MARK, 3) == 0)
        input->next += 3;
    if (opens_json((const char *)input->next, (const char *)input->end))
        input->summary.wrapping = WRAPPED_IN_JSON;
    return input;
}

static bool read_line(struct text_input *input, struct input_line *line)
{
    size_t size = 0;
    int byte;
    for (;; input->follows_return = false) {
        byte = input->summary.wrapping == WRAPPED_IN_JSON ? json_string_next(&input->json) : take_byte(input);
        if (byte == '\n' && input->follows_return)
            continue;
        if (byte == EOF || byte == '\n' || byte == '\r')
            break;
        if (size < sizeof line->text - 1)
            line->text[size++] = (char)byte;
    }
    input->follows_return = byte == '\r';
    line->text[size] = '\0';
    if (strncmp(line->text, BYTE_ORDER_MARK, 3) == 0)
        memmove(line->text, line->text + 3, size - 2);
    line->number++;
    line->is_cut = byte == EOF;
    line->ends_block = false;
    return size > 0 || byte != EOF;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns false for a line of the page itself. */
static bool take_from_page(struct text_input *input, struct input_line *line)
{
    const char *visible = line->text + strspn(line->text, " \t");
    if (!input->is_in_data) {
        const char *end = starts_with(visible, "<script class=\"trace-data\"") ? strchr(visible, '>') : NULL;
        if (!end)
            return false;
        memmove(line->text, end + 1, strlen(end));
        input->is_in_data = true;
    }
    char *end = line->text + strlen(line->text) - strlen("</script>");
    if (strlen(line->text) >= strlen("</script>") && starts_with(end, "</script>")) {
        while (end > line->text && end[-1] == ' ')
            end--;
        *end = '\0';
        line->ends_block = true;
        line->is_cut = input->is_in_data = false;
    }
    return true;
}

bool text_input_next(struct text_input *input, struct input_line *line)
{
    while (read_line(input, line)) {
        const char *visible = line->text + strspn(line->text, " \t");
        bool is_plain = input->summary.wrapping == WRAPPED_IN_NOTHING;
        if (is_plain && !input->has_text &&
            (starts_with(visible, "<!DOCTYPE") || starts_with(visible, "<html")))
            input->summary.wrapping = WRAPPED_IN_HTML;
        input->has_text |= *visible;
        if (is_plain && line->number <= LATEST_ATRACE_LINE && strcmp(visible, "TRACE:") == 0)
            begin_inflating(input);
        if (input->summary.wrapping != WRAPPED_IN_HTML || take_from_page(input, line))
            return true;
    }
    return false;
}

struct input_summary text_input_close(struct text_input *input)
{
    struct input_summary summary = input->summary;
    summary.chrome_events = input->json.events;
    if (!summary.error && input->json.is_damaged)
        summary.error = EILSEQ;
    inflateEnd(&input->stream);
    gzclose(input->file);
    free(input);
    return summary;
}
