/* A job whose owner polls it, and may lose interest while it runs. */
#pragma once

#include "runtime/host.h"

/* Part of the owner's own allocation. Set `destroy`, which frees that, and zero the rest. */
struct chore {
    void (*destroy)(struct chore *chore);
    bool is_busy; /* Until it is false again, the job alone may touch what it works on. */

    struct job job;
    struct host *host;
    bool is_dropped;
    struct chore *prev, *next;
};

#define CHORE_OWNER(pointer, type) CONTAINER_OF(pointer, type, chore.job)

void chore_start(struct chore *chore, struct host *host, enum lane lane,
                 bool (*run)(struct job *job, struct host *host, struct error *error));

/* Destroys it, now or when it is done. */
void chore_drop(struct chore *chore);

/* For a host that has stopped: destroys those that were dropped while they were busy. */
void chores_abandon(struct host *host);
