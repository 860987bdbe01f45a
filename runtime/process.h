/* The real host: threads, clocks and sockets around one node's state machines.
 *
 * There is no event queue. The thread on which an event arrives takes the lock, runs the roles
 * and starts their effects, which saves a hand-off for each event. */
#pragma once

#include <pthread.h>

#include "runtime/host.h"
#include "runtime/poller.h"

struct lane_queue {
    struct process *process;
    pthread_mutex_t lock;
    pthread_cond_t filled;
    VECTOR(struct job *) jobs;
};

struct process {
    struct host host;
    pthread_mutex_t lock;
    struct poller poller;
    struct lane_queue lanes[LANE_COUNT];
    uint64_t jobs_submitted;
    uint32_t number; /* The node's. Notes are also made without the lock that guards the layout. */
};

/* Call before any thread exists. The caller then sets the host's disk, index and owner. The layout
 * is replaced in place whenever a newer one is heard of. */
void process_init(struct process *process, struct layout *layout, uint32_t self);

/* Brackets an event. */
void process_enter(struct process *process);
void process_leave(struct process *process);

/* Listens, calls `listening`, and serves until SIGINT or SIGTERM. Whatever was acknowledged is
 * already durable, so the caller then just exits: the lock is still held and no role runs again.
 * False if it cannot listen. */
bool process_run(struct process *process, const char *address, void (*listening)(struct host *host),
                 struct error *error);
