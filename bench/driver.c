#include "bench/driver.h"

#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/system.h"

void give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    _Exit(1); /* Other threads may be running. */
}

void expect(cutlog_status status, cutlog_status expected)
{
    if (status != expected)
        give_up("status %d, not %d: %s", status, expected, cutlog_error());
}

void expect_count(const char *what, uint64_t found, uint64_t expected)
{
    if (found != expected)
        give_up("%s: %" PRIu64 ", not %" PRIu64, what, found, expected);
}

void print_figure(const char *name, double value)
{
    printf("%s\t%f\n", name, value);
}

double seconds_since(uint64_t start)
{
    return (double)(system_now() - start) / SECOND;
}

bool is_command(int argc, char **argv, const char *name, int arguments)
{
    return argc == arguments + 2 && strcmp(argv[1], name) == 0;
}

uint64_t number_in(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (end == text || *end)
        give_up("\"%s\" is not a number", text);
    return number;
}
