/* Numbers, sizes, durations and times, as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool parse_number(const char *text, uint64_t *value);

/* 20-29, or 17 for 17-17. */
bool parse_range(const char *text, uint64_t *first, uint64_t *last);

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
/* The same to the second, for people. */
struct time_text format_time_briefly(int64_t nanoseconds);

struct quantity_text {
    char text[48];
};

/* Rounded, as in "512 B" and "1.5 GiB". */
struct quantity_text format_bytes(uint64_t bytes);

/* Exact, and as parse_duration reads it: "500ms", "1h30m", "30d". */
struct quantity_text format_milliseconds(uint64_t milliseconds);
