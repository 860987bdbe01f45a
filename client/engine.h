/* What sibling clients share: a lock, a layout, and a thread that waits on their sockets and runs
 * their callbacks. Callers send from their own threads, which saves a hand-off. */
#pragma once

#include <pthread.h>

#include "client/cutlog.h"
#include "runtime/poller.h"

struct engine {
    /* Fixed once it has started. */
    unsigned forks; /* How many this process had descended through. */
    pthread_t thread;
    uint32_t likely_leader;

    pthread_mutex_t lock;
    struct layout layout;
    _Atomic int shard_count; /* From the layout, for reading without the lock. */
    struct network network;
    struct poller poller;
    VECTOR(cutlog *) clients;
    VECTOR(cutlog *) due;  /* Those with callbacks to run. */
    const cutlog *serving; /* Whose are running. */
    bool is_stopping;
};

/* Finds the cluster. NULL on failure. */
struct engine *engine_start(const char *url, struct error *error);

/* Without the lock, once it has no client. */
void engine_stop(struct engine *engine);

/* With the lock: advances the clients, and sends what it can. */
void engine_settle(struct engine *engine);

bool engine_is_inherited(const struct engine *engine);
bool engine_is_this_thread(const struct engine *engine);
