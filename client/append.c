/* The public calls that append. */
#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "client/client.h"

_Static_assert((uint32_t)CUTLOG_ANY_SHARD == NO_SHARD, "the producer takes either");

/* The shard may be newer than our layout. */
static bool exists(cutlog *log, int shard)
{
    if (shard >= cutlog_shard_count(log) && !engine_is_this_thread(log->engine) &&
        !client_ask(log, MESSAGE(MSG_TAIL), NULL))
        return false;
    return (shard >= 0 && shard < cutlog_shard_count(log)) ||
           FAIL(client_error(), ERROR_INVALID,
                "there is no shard %d: the cluster has %d, numbered from 0", shard,
                cutlog_shard_count(log));
}

static bool choose_shard(cutlog *log, int *shard, const cutlog_record *records, size_t count)
{
    if (*shard != CUTLOG_ANY_SHARD)
        return exists(log, *shard);
    if (!log->options.place || count == 0)
        return true;
    *shard =
        log->options.place(log->options.place_context, records, count, cutlog_shard_count(log));
    return exists(log, *shard);
}

/* A callback cannot wait for room. Its own client's window slows it even so, but no sibling's. */
static bool takes_more(const cutlog *log)
{
    if (log->draining)
        return FAIL(client_error(), ERROR_UNAVAILABLE, "the client is being closed");
    return log->producer.weight < log->options.window_bytes || log->engine->serving == log ||
           FAIL(client_error(), ERROR_UNAVAILABLE,
                "the window is full, and a sibling's callback cannot wait for room");
}

static bool submit(cutlog *log, int shard, const cutlog_record *records,
                   struct completion completion, bool pipelined)
{
    if (!client_is_usable(log, !pipelined) ||
        !choose_shard(log, &shard, records, completion.records))
        return false;
    struct producer *producer = &log->producer;
    bool in_callback = engine_is_this_thread(log->engine);
    pthread_mutex_lock(&log->engine->lock);
    while (producer->weight >= log->options.window_bytes && !in_callback)
        pthread_cond_wait(&log->progressed, &log->engine->lock);
    bool ok = takes_more(log) && producer_append(producer, (uint32_t)shard, records, completion,
                                                 pipelined, client_error());
    if (ok && producer_wants_advance(producer) && !in_callback)
        engine_settle(log->engine);
    pthread_mutex_unlock(&log->engine->lock);
    return ok;
}

cutlog_status cutlog_append_async(cutlog *log, int shard, const cutlog_record *records,
                                  size_t count, cutlog_done *done, void *context)
{
    return submit(log, shard, records, (struct completion){done, context, count}, true)
               ? CUTLOG_OK
               : client_failure();
}

struct waiter {
    sem_t finished;
    cutlog_status status;
    uint64_t position;
    struct error *error;
};

static void wake(void *context, cutlog_status status, uint64_t position)
{
    struct waiter *waiter = context;
    waiter->status = status;
    waiter->position = position;
    if (status != CUTLOG_OK)
        *waiter->error = *client_error();
    sem_post(&waiter->finished);
}

cutlog_status cutlog_append(cutlog *log, int shard, const cutlog_record *records, size_t count,
                            uint64_t *position)
{
    struct waiter waiter = {.error = client_error()};
    sem_init(&waiter.finished, 0, 0);
    if (submit(log, shard, records, (struct completion){wake, &waiter, count}, false))
        (void)TEMP_FAILURE_RETRY(sem_wait(&waiter.finished));
    else
        waiter.status = client_failure();
    sem_destroy(&waiter.finished);
    if (position)
        *position = waiter.position;
    return waiter.status;
}

cutlog_status cutlog_flush(cutlog *log)
{
    if (!client_is_usable(log, true))
        return client_failure();
    struct producer *producer = &log->producer;
    pthread_mutex_lock(&log->engine->lock);
    uint64_t last = producer->last_sequence + (producer->builder.records > 0);
    while (log->completed_sequence < last)
        pthread_cond_wait(&log->progressed, &log->engine->lock);
    struct error failure = producer->halted;
    producer->halted.code = ERROR_NONE;
    pthread_mutex_unlock(&log->engine->lock);
    if (failure.code)
        *client_error() = failure;
    return (cutlog_status)failure.code;
}
