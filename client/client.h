/* The client behind the public header: state machines under its engine's lock. */
#pragma once

#include <semaphore.h>

#include "client/caller.h"
#include "client/control.h"
#include "client/engine.h"
#include "client/producer.h"

struct membership;

struct cutlog {
    /* Fixed once it is open. */
    struct engine *engine;
    cutlog_options options;
    uint64_t timeout;

    pthread_cond_t progressed;

    struct producer producer;
    struct control control;
    struct caller caller;
    VECTOR(struct membership *) members;
    uint64_t completed_sequence;
    bool draining, is_due;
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

/* These ask the ordering leader, and wait. `answer` may be NULL. */
bool client_pose(cutlog *log, struct question *question);
bool client_ask(cutlog *log, const struct message *message, struct msg_answer *answer);

/* client_calls.c. Takes a call that is filled in, and the body, which is then empty. */
bool client_start_call(cutlog *log, struct call *call, byte_vector *body);

/* A call that a thread waits for. */
struct awaited_call {
    struct call call;
    sem_t finished;
    bool is_pending;
};

bool client_begin_call(cutlog *log, struct awaited_call *awaited, byte_vector *body);
/* CUTLOG_TIMEOUT at the deadline. Otherwise how it ended, and then call_release is due. */
cutlog_status client_await_call(struct awaited_call *awaited, uint64_t deadline);
/* Both at once. The caller releases the answer. */
cutlog_status client_call(cutlog *log, struct call call, byte_vector *body, struct slice *answer);
/* Ends one that may be pending, and then calls `destroy`, now or on the client's thread. */
void client_abandon_call(cutlog *log, struct awaited_call *awaited,
                         void (*destroy)(struct call *call));
/* Sets this thread's error from a call that has ended. */
cutlog_status client_outcome(const struct call *call);

/* The leader's account of the archive, and a layout that is at least as new. */
struct archive_news {
    struct message message;
    struct layout layout;
    byte_vector bytes;
};

/* Free it even if this fails. */
bool client_inquire(cutlog *log, uint32_t parts, struct archive_news *news);
void archive_news_free(struct archive_news *news);
