#include "client/engine.h"

#include <signal.h>

#include "base/memory.h"
#include "client/census.h"
#include "client/subscription.h"
#include "runtime/system.h"

static _Thread_local const struct engine *served;
static unsigned forks;

static void count_fork(void)
{
    forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

bool engine_is_inherited(const struct engine *engine)
{
    return engine->forks != forks;
}

bool engine_is_this_thread(const struct engine *engine)
{
    return served == engine;
}

static void advance_client(cutlog *log)
{
    producer_advance(&log->producer);
    bool has_news = members_advance(log);
    caller_advance(&log->caller);
    control_advance(&log->control);
    if (has_news || log->control.has_finished)
        pthread_cond_broadcast(&log->progressed);
    log->control.has_finished = false;
    if (log->producer.finished.count + log->caller.finished.count > 0 && !log->is_due) {
        log->is_due = true;
        vector_push(&log->engine->due, log);
        if (!engine_is_this_thread(log->engine))
            poller_wake_at(&log->engine->poller, 0);
    }
}

static void advance(void *owner)
{
    struct engine *engine = owner;
    vector_each (log, &engine->clients)
        advance_client(*log);
}

static void reconfigure(void *owner)
{
    struct engine *engine = owner;
    engine->shard_count = (int)layout_shard_numbers(&engine->layout);
}

/* The client cannot be closed meanwhile, as that waits for these batches and calls. */
static void complete(cutlog *log)
{
    struct producer *producer = &log->producer;
    outgoing_vector finished = producer->finished;
    struct error failure = producer->failure;
    call_vector calls = log->caller.finished;
    producer->finished = (outgoing_vector){0};
    log->caller.finished = (call_vector){0};
    log->is_due = false;
    log->engine->serving = log;

    pthread_mutex_unlock(&log->engine->lock);
    size_t weight = 0, call_weight = 0;
    vector_each (batch, &finished) {
        if (batch->code)
            describe_outcome(client_error(), batch->code, &failure);
        outgoing_complete(batch);
        weight += batch->weight;
    }
    vector_each (call, &calls) {
        call_weight += (*call)->weight;
        (*call)->done(*call);
    }
    pthread_mutex_lock(&log->engine->lock);

    producer->weight -= weight;
    log->caller.weight -= call_weight;
    if (finished.count > 0)
        log->completed_sequence = vector_last(&finished).sequence;
    vector_free(&calls);
    vector_free(&finished);
    pthread_cond_broadcast(&log->progressed);
}

void engine_settle(struct engine *engine)
{
    system_read_clock(&engine->network.clock);
    poller_settle(&engine->poller);
}

static void wait_and_receive(struct engine *engine)
{
    pthread_mutex_unlock(&engine->lock);
    poller_wait(&engine->poller);
    pthread_mutex_lock(&engine->lock);
    system_read_clock(&engine->network.clock);
    poller_dispatch(&engine->poller);
    poller_settle(&engine->poller);
}

static void *serve(void *argument)
{
    struct engine *engine = argument;
    served = engine;
    pthread_mutex_lock(&engine->lock);
    while (!engine->is_stopping) {
        if (engine->due.count == 0)
            wait_and_receive(engine);
        bool has_callbacks = engine->due.count > 0;
        for (size_t left = engine->due.count; left > 0; left--) {
            cutlog *log = engine->due.items[0];
            vector_shift(&engine->due);
            complete(log);
        }
        if (has_callbacks) /* For what they appended. */
            engine_settle(engine);
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}

/* Signals are for the program's own threads. */
static bool start_thread(struct engine *engine, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(&engine->thread, NULL, serve, engine);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result == 0 ||
           FAIL(error, ERROR_UNAVAILABLE, "cannot start a thread: %s", strerror(result));
}

static void destroy(struct engine *engine)
{
    network_close(&engine->network);
    poller_free(&engine->poller);
    layout_free(&engine->layout);
    vector_free(&engine->clients);
    vector_free(&engine->due);
    free(engine);
}

struct engine *engine_start(const char *url, struct error *error)
{
    struct engine *engine = NEW(struct engine);
    *engine = (struct engine){.forks = forks, .lock = PTHREAD_MUTEX_INITIALIZER};
    engine->network = (struct network){.random = {system_random()},
                                       .layout = &engine->layout,
                                       .self = NO_NODE,
                                       .advance = advance,
                                       .reconfigure = reconfigure,
                                       .owner = engine};
    if (poller_init(&engine->poller, &engine->network, error) &&
        census_find_cluster(url, &engine->layout, &engine->likely_leader, error)) {
        reconfigure(engine);
        engine_settle(engine);
        if (start_thread(engine, error))
            return engine;
    }
    destroy(engine);
    return NULL;
}

void engine_stop(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->is_stopping = true;
    poller_wake_at(&engine->poller, 0);
    pthread_mutex_unlock(&engine->lock);
    pthread_join(engine->thread, NULL);
    destroy(engine);
}
