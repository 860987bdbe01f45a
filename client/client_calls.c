/* Calls to the partition servers from the program's threads. */
#include <errno.h>
#include <unistd.h>

#include "base/limits.h"
#include "client/client.h"
#include "runtime/system.h"
#include "wire/names.h"

/* A callback cannot wait, and has most often just made room itself. */
static bool await_room(cutlog *log)
{
    bool in_callback = engine_is_this_thread(log->engine);
    size_t window = in_callback ? 2 * log->options.window_bytes + CALL_BYTES_MAX
                                : MIN(log->options.window_bytes, CALL_SLOTS * KIB);
    /* Callbacks that keep calling can keep it full for ever. */
    if (log->caller.weight >= window && !in_callback) {
        struct timespec until = to_timespec(system_now() + 2 * log->timeout);
        while (log->caller.weight >= window &&
               pthread_cond_clockwait(&log->progressed, &log->engine->lock, CLOCK_MONOTONIC,
                                      &until) != ETIMEDOUT)
            continue;
    }
    if (log->draining)
        return FAIL(client_error(), ERROR_UNAVAILABLE, "the client is being closed");
    return log->caller.weight < window ||
           FAIL(client_error(), ERROR_UNAVAILABLE,
                in_callback ? "the window is full, and a callback cannot wait for room"
                            : "the client's other calls keep its window full");
}

bool client_start_call(cutlog *log, struct call *call, byte_vector *body)
{
    bool ok = client_is_usable(log, false) &&
              size_is_within("a call", body->count, CALL_BYTES_MAX, client_error());
    if (ok) {
        pthread_mutex_lock(&log->engine->lock);
        ok = await_room(log);
        if (ok) {
            call->body = slice_take(body);
            call->timeout = call->timeout ? call->timeout : log->timeout;
            if (!engine_is_this_thread(log->engine))
                system_read_clock(&log->engine->network.clock);
            caller_start(&log->caller, call);
            if (!engine_is_this_thread(log->engine))
                engine_settle(log->engine);
        }
        pthread_mutex_unlock(&log->engine->lock);
    }
    vector_free(body);
    return ok;
}

cutlog_status client_outcome(const struct call *call)
{
    return call_succeeded(call, client_error()) ? CUTLOG_OK : client_failure();
}

static void wake(struct call *call)
{
    sem_post(&CONTAINER_OF(call, struct awaited_call, call)->finished);
}

bool client_begin_call(cutlog *log, struct awaited_call *awaited, byte_vector *body)
{
    sem_init(&awaited->finished, 0, 0);
    awaited->call.done = wake;
    awaited->is_pending =
        client_is_usable(log, true) && client_start_call(log, &awaited->call, body);
    vector_free(body);
    return awaited->is_pending;
}

cutlog_status client_await_call(struct awaited_call *awaited, uint64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    if (TEMP_FAILURE_RETRY(deadline == NEVER
                               ? sem_wait(&awaited->finished)
                               : sem_clockwait(&awaited->finished, CLOCK_MONOTONIC, &until)) != 0)
        return CUTLOG_TIMEOUT;
    sem_destroy(&awaited->finished);
    awaited->is_pending = false;
    return client_outcome(&awaited->call);
}

cutlog_status client_call(cutlog *log, struct call call, byte_vector *body, struct slice *answer)
{
    struct awaited_call awaited = {call};
    cutlog_status status = client_begin_call(log, &awaited, body)
                               ? client_await_call(&awaited, NEVER)
                               : client_failure();
    *answer = awaited.call.answer;
    return status;
}

void client_abandon_call(cutlog *log, struct awaited_call *awaited,
                         void (*destroy)(struct call *call))
{
    bool in_callback = engine_is_this_thread(log->engine);
    if (awaited->is_pending) {
        pthread_mutex_lock(&log->engine->lock);
        caller_give_up(&log->caller, &awaited->call);
        if (!in_callback)
            engine_settle(log->engine);
        pthread_mutex_unlock(&log->engine->lock);
    }
    if (awaited->is_pending && in_callback && sem_trywait(&awaited->finished) != 0) {
        awaited->call.done = destroy;
        return;
    }
    if (awaited->is_pending && !in_callback)
        (void)TEMP_FAILURE_RETRY(sem_wait(&awaited->finished));
    destroy(&awaited->call);
}
