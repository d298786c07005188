#include "views/html/page.h"

#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"

/* Every script in page/. They import each other as "pmcb/NAME.js". */
// clang-format off
#define SCRIPTS(X) \
    X(address) X(colours) X(data) X(details) X(diff_view) X(dom) X(flame_graph) X(flame_view) \
    X(functions_view) X(glossary) X(lines_view) X(main) X(profile) X(ratios) X(recording_view) X(scope) X(search) \
    X(shell) X(single_calls) X(sums) X(surface) X(table) X(timeline_drawing) X(timeline_pointer) \
    X(timeline_view) X(tracks) X(trees) X(units) X(waits_view)
// clang-format on

#define EMBED(symbol, file)                                                                \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"collector/views/html/page/" file \
            "\"\n.byte 0\n.popsection");                                                   \
    extern const char symbol[] __attribute__((visibility("hidden"))); // NOLINT(bugprone-macro-parentheses)
#define EMBED_SCRIPT(name) EMBED(page_script_##name, #name ".js")
#define LIST_SCRIPT(name) {#name, page_script_##name},

EMBED(page_template, "index.html")
EMBED(page_style, "style.css")
SCRIPTS(EMBED_SCRIPT)

static void write_base64(FILE *out, const void *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

/* An import map lets the scripts stay modules, as they were written, with no bundler in the build. */
static void write_import_map(FILE *out)
{
    static const struct {
        const char *name, *source;
    } scripts[] = {SCRIPTS(LIST_SCRIPT)};
    fputs("<script type=\"importmap\">{\"imports\": {", out);
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        fprintf(out, "%s\n\"pmcb/%s.js\": \"data:text/javascript;charset=utf-8;base64,", i ? "," : "",
                scripts[i].name);
        write_base64(out, scripts[i].source, strlen(scripts[i].source));
        putc('"', out);
    }
    fputs("}}</script>\n", out);
}

/* It follows the markup, so that a file that was cut short anywhere still says what is wrong. */
static const char placeholder[] = "<!-- style, scripts and data -->";

void page_begin(FILE *out)
{
    fwrite(page_template, 1, (size_t)(strstr(page_template, placeholder) - page_template), out);
    fprintf(out, "<style>\n%s</style>\n", page_style);
    write_import_map(out);
    fputs("<script type=\"module\">import \"pmcb/main.js\";</script>\n", out);
}

void page_end(FILE *out)
{
    fputs(strstr(page_template, placeholder) + strlen(placeholder), out);
}

void page_part_begin(struct page_part *part, const char *id)
{
    *part = (struct page_part){.id = id};
    part->json.out = open_memstream(&part->data, &part->size);
    if (!part->json.out)
        out_of_memory();
    json_begin_object(&part->json, NULL);
}

void page_part_write(struct page_part *part, FILE *out)
{
    enum { QUICK_COMPRESSION = 4 };
    json_end_object(&part->json);
    if (ferror(part->json.out) || fclose(part->json.out) != 0)
        out_of_memory();
    uLongf size = compressBound(part->size);
    Bytef *compressed = xmalloc(size);
    if (compress2(compressed, &size, (const Bytef *)part->data, part->size, QUICK_COMPRESSION) != Z_OK)
        out_of_memory();
    fprintf(out, "<script id=\"part-%s\" type=\"application/octet-stream\">", part->id);
    write_base64(out, compressed, size);
    fputs("</script>\n", out);
    free(compressed);
    free(part->data);
}

void page_text(struct json *json, const char *key, const char *text)
{
    char *escaped = text ? text_escape(text) : NULL;
    json_string(json, key, escaped);
    free(escaped);
}
