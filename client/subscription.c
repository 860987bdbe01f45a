/* The public calls that read. Each subscription has sockets of its own, which the calling thread
 * drives: records pass through no lock and no other thread. */
#include "client/subscription.h"

#include "runtime/system.h"
#include "wire/names.h"

static void advance(void *owner)
{
    reader_advance(&((cutlog_subscription *)owner)->reader);
}

static cutlog_subscription *take_spare_or_create(cutlog *log)
{
    pthread_mutex_lock(&log->lock);
    cutlog_subscription *subscription = log->spare;
    log->spare = NULL;
    pthread_mutex_unlock(&log->lock);
    if (subscription)
        return subscription;
    subscription = NEW(cutlog_subscription);
    subscription->log = log;
    socket_loop_init(&subscription->loop, &log->layout, advance, subscription);
    reader_init(&subscription->reader, &subscription->loop.network);
    return subscription;
}

static const char *own(cutlog_subscription *subscription, const char *name)
{
    vector_push(&subscription->names, copy_string(name));
    return vector_last(&subscription->names);
}

cutlog_subscription *subscription_start(cutlog *log, struct reader_plan plan)
{
    cutlog_subscription *subscription = take_spare_or_create(log);
    if (plan.query.topic)
        plan.query.topic = own(subscription, plan.query.topic);
    for (size_t i = 0; i < plan.query.tag_count; i++)
        subscription->tags[i] = own(subscription, plan.query.tags[i]);
    plan.query.tags = subscription->tags;
    subscription->waited = 0;
    reader_start(&subscription->reader, &plan);
    return subscription;
}

static bool query_is_valid(const cutlog_query *query, struct error *error)
{
    struct record tags = {.tags = query->tags, .tag_count = query->tag_count};
    return (!query->topic || name_is_valid("topic", query->topic, error)) &&
           record_is_within_limits(&tags, error);
}

cutlog_status cutlog_subscribe(cutlog *log, const cutlog_query *query,
                               cutlog_subscription **subscription)
{
    *subscription = NULL;
    struct reader_plan plan = {.query = query ? *query : (cutlog_query){0}};
    struct msg_answer now;
    if (!query_is_valid(&plan.query, client_error()) || !client_ask(log, MESSAGE(MSG_TAIL), &now))
        return client_failure();
    plan.end = plan.query.follow ? UINT64_MAX : now.tail + 1;
    plan.version = now.version;
    *subscription = subscription_start(log, plan);
    return CUTLOG_OK;
}

static cutlog_status fail_unavailable(const cutlog_subscription *subscription)
{
    const struct reader *reader = &subscription->reader;
    const struct shard_stream *slowest = reader->streams.items;
    vector_each (stream, &reader->streams)
        if (stream->watermark < slowest->watermark)
            slowest = stream;
    const struct error *cause =
        slowest->hopeless_replicas ? &slowest->hopeless : &slowest->link.last_error;
    error_set(client_error(), ERROR_UNAVAILABLE, "no server of shard %u can be read (%s)",
              slowest->shard, cause->code ? cause->message : "no answer");
    return CUTLOG_UNAVAILABLE;
}

static cutlog_status wait_for_next(cutlog_subscription *subscription, cutlog_record *record,
                                   int timeout_ms)
{
    struct reader *reader = &subscription->reader;
    struct socket_loop *loop = &subscription->loop;
    uint64_t now = system_now();
    uint64_t deadline = timeout_ms < 0 ? NEVER : now + (uint64_t)timeout_ms * MILLISECOND;
    cutlog_status status;
    bool is_arriving; /* Even with no time to wait, what the socket holds is worth taking. */
    do {
        uint64_t position = reader->next;
        /* The last look may have made room, or moved past a trim: the machine must act on that. */
        is_arriving = socket_loop_turn(loop, subscription->is_settled ? deadline : 0);
        status = reader_next(reader, record, client_error());
        subscription->is_settled = status == CUTLOG_TIMEOUT && reader->next == position;
        bool was_suspended = loop->network.clock.resumed_at > now;
        subscription->waited = subscription->is_settled && !was_suspended
                                   ? subscription->waited + loop->network.clock.now - now
                                   : 0;
        is_arriving &= subscription->is_settled;
        now = loop->network.clock.now;
        if (!reader->plan.query.follow && subscription->waited > subscription->log->timeout)
            return fail_unavailable(subscription);
    } while (status == CUTLOG_TIMEOUT && (now < deadline || is_arriving));
    return status;
}

cutlog_status cutlog_next(cutlog_subscription *subscription, cutlog_record *record, int timeout_ms)
{
    if (!client_is_usable(subscription->log, false))
        return client_failure();
    cutlog_status status = reader_next(&subscription->reader, record, client_error());
    return status == CUTLOG_TIMEOUT ? wait_for_next(subscription, record, timeout_ms) : status;
}

void cutlog_unsubscribe(cutlog_subscription *subscription)
{
    if (!subscription || client_is_inherited(subscription->log))
        return;
    reader_stop(&subscription->reader);
    socket_loop_settle(&subscription->loop);
    subscription->is_settled = false;
    vector_each (name, &subscription->names)
        free(*name);
    vector_free(&subscription->names);

    cutlog *log = subscription->log;
    pthread_mutex_lock(&log->lock);
    cutlog_subscription *older = log->spare;
    log->spare = subscription;
    pthread_mutex_unlock(&log->lock);
    subscription_destroy(older);
}

void subscription_destroy(cutlog_subscription *subscription)
{
    if (!subscription)
        return;
    socket_loop_free(&subscription->loop);
    reader_free(&subscription->reader);
    free(subscription);
}
