/* What the C drivers share. They print "name<TAB>value" lines, and exit at any failure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "client/cutlog.h"

__attribute__((noreturn, format(printf, 1, 2))) void give_up(const char *format, ...);

void expect(cutlog_status status, cutlog_status expected);
void expect_count(const char *what, uint64_t found, uint64_t expected);

void print_figure(const char *name, double value);
double seconds_since(uint64_t start);

/* Is the first argument this, with so many after it? */
bool is_command(int argc, char **argv, const char *name, int arguments);
uint64_t number_in(const char *text);
