#include "base/error.h"

#include "base/utf8.h"

#include <errno.h>
#include <stdio.h>

void error_vset(Error *err, ErrorKind kind, const char *format, va_list arguments)
{
    err->kind = kind;
    vsnprintf(err->text, sizeof err->text, format, arguments);
}

void error_set(Error *err, ErrorKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(err, kind, format, arguments);
    va_end(arguments);
}

PRINTF(4, 0)
static void set_with_cause(Error *err, ErrorKind kind, const char *cause, const char *format, va_list arguments)
{
    int saved = errno;
    error_vset(err, kind, format, arguments);
    size_t len = strlen(err->text);
    snprintf(err->text + len, sizeof err->text - len, ": %.*s", (int)(sizeof err->text - len), cause);
    errno = saved;
}

void error_set_errno(Error *err, const char *format, ...)
{
    char buffer[128];
    va_list arguments;
    va_start(arguments, format);
    set_with_cause(err, ERR_FATAL, strerror_r(errno, buffer, sizeof buffer), format, arguments);
    va_end(arguments);
}

void error_wrap(Error *err, const char *format, ...)
{
    Error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    set_with_cause(err, cause.kind, cause.text, format, arguments);
    va_end(arguments);
}

Quoted quoted(Str text)
{
    Quoted out = {"\""};
    char *at = out.text + 1;
    const char *limit = out.text + sizeof out.text - sizeof "\\xff\"...";
    while (text.len > 0 && at < limit) {
        uint32_t code;
        size_t len = utf8_decode(text, &code);
        if (code == '"' || code == '\\' || code == '\n')
            at += sprintf(at, "\\%c", code == '\n' ? 'n' : (char)code);
        else if (code < ' ' || code == 0x7f || code == UTF8_INVALID)
            at += sprintf(at, "\\x%02x", (unsigned char)text.ptr[0]), len = 1;
        else
            at = mempcpy(at, text.ptr, len);
        text = str_skip(text, len);
    }
    sprintf(at, "\"%s", text.len ? "..." : "");
    return out;
}
