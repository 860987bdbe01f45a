#include "cli/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/memory.h"

#define DIGITS "0123456789"

struct unit {
    const char *name;
    uint64_t size;
};

bool parse_number(const char *text, uint64_t *value)
{
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return *text && text[strspn(text, DIGITS)] == '\0' && errno == 0;
}

bool parse_range(const char *text, uint64_t *first, uint64_t *last)
{
    char *copy = copy_string(text), *dash = strchr(copy, '-');
    if (dash)
        *dash = '\0';
    bool ok = parse_number(copy, first) && parse_number(dash ? dash + 1 : copy, last);
    free(copy);
    return ok && *first <= *last;
}

/* Reads a number and its unit, adds them to `total`, and returns the rest. NULL on failure. */
static const char *add_quantity(const char *text, const struct unit *units, uint64_t *total)
{
    char *end;
    double number = strtod(text, &end);
    if (!isdigit((unsigned char)*text) || end != text + strspn(text, DIGITS "."))
        return NULL;
    text = end + strspn(end, " ");
    size_t length = strcspn(text, DIGITS);
    for (const struct unit *unit = units; unit->name; unit++) {
        if (strlen(unit->name) != length || strncasecmp(text, unit->name, length) != 0)
            continue;
        double amount = number * (double)unit->size + 0.5;
        if (amount + (double)*total >= (double)INT64_MAX)
            return NULL;
        *total += (uint64_t)amount;
        return text + length;
    }
    return NULL;
}

bool parse_bytes(const char *text, uint64_t *bytes)
{
#define PREFIXED(prefix, size)                                                                     \
    {prefix, size}, {prefix "B", size},                                                            \
    {                                                                                              \
        prefix "iB", size                                                                          \
    }
    static const struct unit units[] = {{"", 1},
                                        {"B", 1},
                                        PREFIXED("K", KIB),
                                        PREFIXED("M", MIB),
                                        PREFIXED("G", KIB * MIB),
                                        PREFIXED("T", MIB * MIB),
                                        {0}};
    *bytes = 0;
    text = add_quantity(text, units, bytes);
    return text && !*text;
}

static const struct unit time_units[] = {{"w", 604800 * SECOND},
                                         {"d", 86400 * SECOND},
                                         {"h", 3600 * SECOND},
                                         {"m", 60 * SECOND},
                                         {"s", SECOND},
                                         {"ms", MILLISECOND},
                                         {0}};

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
    *nanoseconds = 0;
    if (strchr(text, 'M')) /* It may mean months. */
        return false;
    do
        text = add_quantity(text, time_units, nanoseconds);
    while (text && *text);
    return text != NULL;
}

static const char *parse_fraction(const char *text, int64_t *nanoseconds)
{
    if (*text != '.' || !isdigit((unsigned char)text[1]))
        return text;
    text++;
    for (int64_t place = SECOND / 10; isdigit((unsigned char)*text); text++, place /= 10)
        *nanoseconds += (*text - '0') * place;
    return text;
}

/* What follows a date: a time of day, and perhaps a zone. Returns the rest, or NULL. */
static const char *parse_time_of_day(const char *text, struct tm *parts, int64_t *fraction)
{
    if (!strchr("Tt ", *text) || !(text = strptime(text + 1, "%H:%M", parts)))
        return NULL;
    if (*text == ':' && !(text = strptime(text, ":%S", parts)))
        return NULL;
    text = parse_fraction(text, fraction);
    if (*text == 'z')
        return text + 1;
    return *text ? strptime(text, "%z", parts) : text;
}

bool parse_time(const char *text, int64_t now, int64_t *nanoseconds)
{
    uint64_t age;
    if (parse_duration(text, &age)) {
        *nanoseconds = now - (int64_t)age;
        return true;
    }
    struct tm parts = {0};
    int64_t fraction = 0;
    const char *rest = strspn(text, DIGITS) == 4 ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    struct tm date = parts;
    if (rest && *rest)
        rest = parse_time_of_day(rest, &parts, &fraction);
    /* timegm would turn 30 February into a day in March. */
    (void)timegm(&date);
    if (!rest || *rest || date.tm_mday != parts.tm_mday)
        return false;

    int64_t zone = parts.tm_gmtoff, limit = INT64_MAX / (int64_t)SECOND - 1;
    int64_t seconds = timegm(&parts) - zone;
    *nanoseconds = MAX(-limit, MIN(seconds, limit)) * (int64_t)SECOND + fraction;
    return true;
}

struct time_text format_time(int64_t nanoseconds)
{
    struct time_text out;
    struct tm parts;
    time_t seconds = nanoseconds / (int64_t)SECOND;
    size_t length = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(out.text + length, sizeof out.text - length, ".%09dZ",
             (int)(nanoseconds % (int64_t)SECOND));
    return out;
}

struct time_text format_time_briefly(int64_t nanoseconds)
{
    struct time_text out = format_time(nanoseconds);
    memcpy(out.text + strcspn(out.text, "."), "Z", sizeof "Z");
    return out;
}

struct quantity_text format_bytes(uint64_t bytes)
{
    struct quantity_text out;
    const char *prefix = "KMGTPE";
    double amount = (double)bytes / KIB;
    for (; amount >= 1023.95; prefix++) /* Or it would be rounded to "1024.0". */
        amount /= KIB;
    if (bytes < KIB)
        snprintf(out.text, sizeof out.text, "%" PRIu64 " B", bytes);
    else
        snprintf(out.text, sizeof out.text, "%.1f %ciB", amount, *prefix);
    return out;
}

struct quantity_text format_milliseconds(uint64_t milliseconds)
{
    struct quantity_text out = {"0s"};
    size_t length = 0;
    /* Not weeks: 30d reads better than 4w2d. */
    for (const struct unit *unit = time_units + 1; unit->name; unit++) {
        uint64_t size = unit->size / MILLISECOND;
        if (milliseconds >= size)
            length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%" PRIu64 "%s",
                                       milliseconds / size, unit->name);
        milliseconds %= size;
    }
    return out;
}
