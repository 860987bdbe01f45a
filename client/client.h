/* The client behind the public header: state machines under one lock, and a thread that waits on
 * their sockets. Callers send from their own threads, which saves a hand-off. */
#pragma once

#include "client/control.h"
#include "client/producer.h"
#include "client/socket_loop.h"

struct membership;

struct cutlog {
    /* Fixed once it is open. */
    cutlog_options options;
    uint64_t timeout;

    unsigned forks; /* How many this process had descended through. */
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t progressed;
    struct layout layout;
    _Atomic int shard_count; /* From the layout, for reading without the lock. */
    struct socket_loop loop;
    struct producer producer;
    struct control control;
    VECTOR(struct membership *) members;
    uint64_t completed_sequence;
    bool draining, closing;
    cutlog_subscription *spare; /* Keeps its connections for the next read. */
};

/* Where this thread's calls put their errors. */
struct error *client_error(void);

/* The status of the error that has just been set. */
static inline cutlog_status client_failure(void)
{
    return (cutlog_status)client_error()->code;
}

/* False, with the error set, in a forked child, or if a callback would wait for itself. */
bool client_is_usable(const cutlog *log, bool will_wait);
bool client_is_inherited(const cutlog *log);
bool client_in_callback(const cutlog *log);

/* These ask the ordering leader, and wait. `answer` may be NULL. */
bool client_pose(cutlog *log, struct question *question);
bool client_ask(cutlog *log, const struct message *message, struct msg_answer *answer);
