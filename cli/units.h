/* Numbers, sizes, durations and times, as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool parse_number(const char *text, uint64_t *value);

/* 128, 4K, 4KiB, 2GB: the units are powers of 1,024. */
bool parse_bytes(const char *text, uint64_t *bytes);

/* 500ms, 30s, 10m, 1.5h, 7d, 2w, 1h30m. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/* RFC 3339, a date, or a duration before `now`. A date, or a time with no zone, is in UTC. */
bool parse_time(const char *text, int64_t now, int64_t *nanoseconds);

struct time_text {
    char text[48];
};

/* RFC 3339 in UTC, to the nanosecond. */
struct time_text format_time(int64_t nanoseconds);
