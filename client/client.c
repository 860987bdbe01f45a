/* Opening and closing, the client's thread, and questions to the leader. */
#include "client/client.h"

#include <signal.h>

#include "client/census.h"
#include "client/subscription.h"
#include "runtime/system.h"
#include "wire/names.h"

#define DEFAULT_URL "127.0.0.1:7600,127.0.0.1:7601,127.0.0.1:7602"
#define DEFAULT_WINDOW_BYTES (16 * MIB)
#define BATCH_BYTES (512 * KIB)

enum { DEFAULT_TIMEOUT_MS = 30000 };

#define SAME_CODE(name) _Static_assert((int)CUTLOG_##name == (int)ERROR_##name, #name)
SAME_CODE(INVALID);
SAME_CODE(UNAVAILABLE);
SAME_CODE(UNKNOWN);
SAME_CODE(TRIMMED);
SAME_CODE(DAMAGED);
SAME_CODE(NOT_FOUND);
SAME_CODE(FULL);
SAME_CODE(CONFLICT);

static _Thread_local struct error last_error;
static _Thread_local const cutlog *served_client;
static unsigned forks;

struct error *client_error(void)
{
    return &last_error;
}

const char *cutlog_error(void)
{
    return last_error.message;
}

static void count_fork(void)
{
    forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

bool client_is_inherited(const cutlog *log)
{
    return log->forks != forks;
}

bool client_in_callback(const cutlog *log)
{
    return served_client == log;
}

bool client_is_usable(const cutlog *log, bool will_wait)
{
    if (client_is_inherited(log))
        return FAIL(&last_error, ERROR_INVALID,
                    "this client was opened before a fork: open another");
    if (will_wait && client_in_callback(log))
        return FAIL(&last_error, ERROR_INVALID, "a callback cannot make a call that waits");
    return true;
}

static void advance(void *owner)
{
    cutlog *log = owner;

    producer_advance(&log->producer);
    bool has_news = members_advance(log);
    control_advance(&log->control);
    if (has_news || log->producer.finished.count > 0 || log->control.has_finished) {
        log->control.has_finished = false;
        socket_loop_ring(&log->loop);
    }
}

static void reconfigure(void *owner)
{
    cutlog *log = owner;
    log->shard_count = (int)layout_shard_numbers(&log->layout);
}

static void complete_batches(cutlog *log)
{
    struct producer *producer = &log->producer;
    outgoing_vector finished = producer->finished;
    struct error failure = producer->failure;
    producer->finished = (outgoing_vector){0};
    pthread_mutex_unlock(&log->lock);
    size_t weight = 0;
    vector_each (batch, &finished) {
        if (batch->code)
            describe_outcome(&last_error, batch->code, &failure);
        outgoing_complete(batch);
        weight += batch->weight;
    }
    pthread_mutex_lock(&log->lock);
    producer->weight -= weight;
    log->completed_sequence = vector_last(&finished).sequence;
    vector_free(&finished);
}

static void *serve(void *argument)
{
    cutlog *log = argument;
    served_client = log;
    pthread_mutex_lock(&log->lock);
    while (!log->closing) {
        if (log->producer.finished.count == 0) {
            socket_loop_turn(&log->loop, NEVER);
        } else {
            complete_batches(log);
            socket_loop_settle(&log->loop); /* For what the callbacks appended. */
        }
        pthread_cond_broadcast(&log->progressed);
    }
    pthread_mutex_unlock(&log->lock);
    return NULL;
}

/* Signals are for the program's own threads. */
static bool start_thread(cutlog *log)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(&log->thread, NULL, serve, log);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result == 0 ||
           FAIL(&last_error, ERROR_UNAVAILABLE, "cannot start a thread: %s", strerror(result));
}

static void destroy(cutlog *log)
{
    subscription_destroy(log->spare);
    socket_loop_free(&log->loop);
    producer_free(&log->producer);
    control_free(&log->control);
    layout_free(&log->layout);
    vector_free(&log->members);
    free((char *)log->options.claim);
    free(log);
}

static const char *url_or_default(const char *url)
{
    if (url)
        return url;
    url = getenv("CUTLOG_URL");
    return url && *url ? url : DEFAULT_URL;
}

cutlog_status cutlog_open(const char *url, const cutlog_options *options, cutlog **opened)
{
    *opened = NULL;
    struct layout layout = {0};
    uint32_t leader;
    if (options && (options->claim || options->claim_epoch) &&
        !name_is_valid("claim's name", options->claim, &last_error))
        return client_failure();
    if (!census_find_cluster(url_or_default(url), &layout, &leader, &last_error)) {
        layout_free(&layout);
        return client_failure();
    }

    cutlog *log = NEW(cutlog);
    *log = (cutlog){.options = options ? *options : (cutlog_options){0},
                    .layout = layout,
                    .forks = forks,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .progressed = PTHREAD_COND_INITIALIZER};
    if (log->options.window_bytes == 0)
        log->options.window_bytes = DEFAULT_WINDOW_BYTES;
    log->timeout =
        (log->options.timeout_ms ? log->options.timeout_ms : DEFAULT_TIMEOUT_MS) * MILLISECOND;

    struct network *network = &log->loop.network;
    socket_loop_init(&log->loop, &log->layout, advance, log);
    network->reconfigure = reconfigure;
    reconfigure(log);
    producer_init(&log->producer, network, log->timeout, BATCH_BYTES);
    if (log->options.claim)
        log->options.claim = copy_string(log->options.claim);
    log->producer.claim = log->options.claim;
    log->producer.claim_epoch = log->options.claim_epoch;
    control_init(&log->control, network, leader);
    if (!socket_loop_share(&log->loop, &log->lock, &last_error) || !start_thread(log)) {
        destroy(log);
        return client_failure();
    }
    *opened = log;
    return CUTLOG_OK;
}

void cutlog_close(cutlog *log)
{
    if (!log || !client_is_usable(log, true))
        return;
    pthread_mutex_lock(&log->lock);
    log->draining = true;
    pthread_mutex_unlock(&log->lock);
    (void)cutlog_flush(log);
    pthread_mutex_lock(&log->lock);
    log->closing = true;
    socket_loop_ring(&log->loop);
    pthread_mutex_unlock(&log->lock);
    pthread_join(log->thread, NULL);
    destroy(log);
}

int cutlog_shard_count(const cutlog *log)
{
    return log->shard_count;
}

bool client_pose(cutlog *log, struct question *question)
{
    if (!client_is_usable(log, true))
        return false;
    pthread_mutex_lock(&log->lock);
    system_read_clock(&log->loop.network.clock);
    control_ask(&log->control, question);
    socket_loop_settle(&log->loop);
    while (!question->done)
        pthread_cond_wait(&log->progressed, &log->lock);
    pthread_mutex_unlock(&log->lock);
    if (question->error.code)
        last_error = question->error;
    return !question->error.code;
}

bool client_ask(cutlog *log, const struct message *message, struct msg_answer *answer)
{
    struct question question = {.message = *message, .timeout = log->timeout};
    bool ok = client_pose(log, &question);
    if (answer)
        *answer = question.answer;
    return ok;
}

cutlog_status cutlog_tail(cutlog *log, uint64_t *tail)
{
    struct msg_answer answer;
    if (!client_ask(log, MESSAGE(MSG_TAIL), &answer))
        return client_failure();
    *tail = answer.tail;
    return CUTLOG_OK;
}

cutlog_status cutlog_trim(cutlog *log, const char *topic, uint64_t before)
{
    if ((topic && !topic_is_writable(topic, &last_error)) ||
        !client_ask(log, MESSAGE(MSG_TRIM, .trim = {topic, before}), NULL))
        return client_failure();
    return CUTLOG_OK;
}
