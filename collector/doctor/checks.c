#include "doctor/checks.h"
#include "base/memory.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void findings_add(struct findings *findings, const char *topic, enum verdict verdict, const char *format, ...)
{
    struct finding *finding = APPEND(findings->items, findings->count);
    *finding = (struct finding){.topic = topic, .verdict = verdict};
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&finding->text, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
}

void findings_fix(struct findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&findings->items[findings->count - 1].fix, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].text);
        free(findings->items[i].fix);
    }
    free(findings->items);
}

struct file_line first_line_of(const char *path)
{
    struct file_line line = {""};
    FILE *file = fopen(path, "re");
    if (file && fgets(line.text, sizeof line.text, file))
        line.text[strcspn(line.text, "\n")] = '\0';
    if (file)
        fclose(file);
    return line;
}

unsigned long long own_status(const char *field, int base)
{
    FILE *file = fopen("/proc/self/status", "re");
    unsigned long long value = 0;
    size_t length = strlen(field);
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, field, length) == 0 && line[length] == ':')
            value = strtoull(line + length + 1, NULL, base);
    if (file)
        fclose(file);
    return value;
}

bool has_capability(unsigned capability)
{
    return own_status("CapEff", 16) >> capability & 1;
}
