/* The client behind the public header: state machines under its engine's lock. */
#pragma once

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

/* The leader's account of the archive, and a layout that is at least as new. */
struct archive_news {
    struct message message;
    struct layout layout;
    byte_vector bytes;
};

/* Free it even if this fails. */
bool client_inquire(cutlog *log, uint32_t parts, struct archive_news *news);
void archive_news_free(struct archive_news *news);
