/* Assertions about our own logic. They stay on in release builds: stopping is safer than going on
 * with a broken invariant. Bad input and failed I/O are errors, never checks. */
#pragma once

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))

__attribute__((noreturn, cold)) void check_failed(const char *condition, const char *file,
                                                  int line);
