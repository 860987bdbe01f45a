/* Runs nodes as child processes. However the supervisor ends, it leaves none behind. */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "base/vector.h"

struct child {
    uint32_t number;
    char *directory;
    pid_t pid; /* 0 once it has ended. */
};

/* Set the first two fields, either of which may be NULL, and zero the rest. */
struct supervisor {
    const char *config_path;
    const char *log_path; /* Keeps the children away from the terminal, and its signals. */

    char *program;
    char *url; /* Of the children. */
    VECTOR(struct child) children;
    bool is_interrupted;
};

/* Call before any thread exists. From then on, only supervisor_sleep notices a signal to stop. */
void supervisor_take_signals(void);

bool supervisor_start(struct supervisor *supervisor, uint32_t number, const char *directory,
                      const char *address, struct error *error);

/* Waits until there is a leader, and each child is up or has found that it is no longer a member.
 * False if one cannot start, or on a signal. */
bool supervisor_await_ready(struct supervisor *supervisor, struct error *error);

/* Returns early when a child changes state. False once a signal has asked us to stop. */
bool supervisor_sleep(struct supervisor *supervisor, uint64_t duration);

/* Returns a child that has ended, or NULL. */
const struct child *supervisor_reap(struct supervisor *supervisor, int *status);

/* Ends the children, and frees everything. */
void supervisor_stop(struct supervisor *supervisor);
