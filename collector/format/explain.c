#include "format/explain.h"
#include <stdarg.h>
#include <stdio.h>

void write_explanation(char error[MESSAGE_BYTES], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error, MESSAGE_BYTES, format, arguments);
    va_end(arguments);
}
