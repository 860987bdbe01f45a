/* Opening and closing, and questions to the leader. */
#include "client/client.h"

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

struct error *client_error(void)
{
    return &last_error;
}

const char *cutlog_error(void)
{
    return last_error.message;
}

bool client_is_usable(const cutlog *log, bool will_wait)
{
    if (engine_is_inherited(log->engine))
        return FAIL(&last_error, ERROR_INVALID,
                    "this client was opened before a fork: open another");
    if (will_wait && engine_is_this_thread(log->engine))
        return FAIL(&last_error, ERROR_INVALID, "a callback cannot make a call that waits");
    return true;
}

static const char *url_or_default(const char *url)
{
    if (url)
        return url;
    url = getenv("CUTLOG_URL");
    return url && *url ? url : DEFAULT_URL;
}

static bool options_are_valid(const cutlog_options *options)
{
    return !options || !(options->claim || options->claim_epoch) ||
           is_users_claim(options->claim, &last_error);
}

static cutlog *create(struct engine *engine, const cutlog_options *options)
{
    cutlog *log = NEW(cutlog);
    *log = (cutlog){.engine = engine,
                    .options = options ? *options : (cutlog_options){0},
                    .progressed = PTHREAD_COND_INITIALIZER};
    if (log->options.window_bytes == 0)
        log->options.window_bytes = DEFAULT_WINDOW_BYTES;
    log->timeout =
        (log->options.timeout_ms ? log->options.timeout_ms : DEFAULT_TIMEOUT_MS) * MILLISECOND;
    if (log->options.claim)
        log->options.claim = copy_string(log->options.claim);

    pthread_mutex_lock(&engine->lock);
    producer_init(&log->producer, &engine->network, log->timeout, BATCH_BYTES);
    log->producer.claim = log->options.claim;
    log->producer.claim_epoch = log->options.claim_epoch;
    control_init(&log->control, &engine->network, engine->likely_leader);
    caller_init(&log->caller, &log->control);
    vector_push(&engine->clients, log);
    pthread_mutex_unlock(&engine->lock);
    return log;
}

cutlog_status cutlog_open(const char *url, const cutlog_options *options, cutlog **opened)
{
    struct engine *engine =
        options_are_valid(options) ? engine_start(url_or_default(url), &last_error) : NULL;
    *opened = engine ? create(engine, options) : NULL;
    return *opened ? CUTLOG_OK : client_failure();
}

cutlog_status cutlog_open_sibling(cutlog *log, const cutlog_options *options, cutlog **opened)
{
    *opened = client_is_usable(log, false) && options_are_valid(options)
                  ? create(log->engine, options)
                  : NULL;
    return *opened ? CUTLOG_OK : client_failure();
}

/* True if it was the engine's last. */
static bool leave_engine(cutlog *log)
{
    struct engine *engine = log->engine;
    pthread_mutex_lock(&engine->lock);
    for (size_t i = 0; i < engine->clients.count; i++)
        if (engine->clients.items[i] == log)
            vector_remove(&engine->clients, i);
    producer_free(&log->producer);
    caller_free(&log->caller);
    control_free(&log->control);
    engine_settle(engine);
    bool was_last = engine->clients.count == 0;
    pthread_mutex_unlock(&engine->lock);
    return was_last;
}

void cutlog_close(cutlog *log)
{
    if (!log || !client_is_usable(log, true))
        return;
    pthread_mutex_lock(&log->engine->lock);
    log->draining = true;
    while (log->caller.weight > 0)
        pthread_cond_wait(&log->progressed, &log->engine->lock);
    pthread_mutex_unlock(&log->engine->lock);
    (void)cutlog_flush(log);
    if (leave_engine(log))
        engine_stop(log->engine);
    subscription_destroy(log->spare);
    vector_free(&log->members);
    free((char *)log->options.claim);
    free(log);
}

uint32_t cutlog_timeout_ms(const cutlog *log)
{
    return (uint32_t)(log->timeout / MILLISECOND);
}

int cutlog_shard_count(const cutlog *log)
{
    return log->engine->shard_count;
}

bool client_pose(cutlog *log, struct question *question)
{
    if (!client_is_usable(log, true))
        return false;
    pthread_mutex_lock(&log->engine->lock);
    system_read_clock(&log->engine->network.clock);
    control_ask(&log->control, question);
    engine_settle(log->engine);
    while (!question->done)
        pthread_cond_wait(&log->progressed, &log->engine->lock);
    pthread_mutex_unlock(&log->engine->lock);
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
