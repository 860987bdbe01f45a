/* The public calls that read. Each subscription has sockets of its own, which the calling thread
 * drives: records pass through no lock and no other thread. */
#include "client/subscription.h"

#include "client/admin.h"
#include "runtime/system.h"
#include "wire/names.h"

static void advance(void *owner)
{
    reader_advance(&((cutlog_subscription *)owner)->reader);
}

cutlog_subscription *subscription_create(cutlog *log)
{
    pthread_mutex_lock(&log->engine->lock);
    cutlog_subscription *subscription = log->spare;
    log->spare = NULL;
    pthread_mutex_unlock(&log->engine->lock);
    if (subscription)
        return subscription;
    subscription = NEW(cutlog_subscription);
    subscription->log = log;
    admin_layout(log, &subscription->layout);
    socket_loop_init(&subscription->loop, &subscription->layout, advance, subscription);
    reader_init(&subscription->reader, &subscription->loop.network);
    return subscription;
}

const char *subscription_own(cutlog_subscription *subscription, const char *name)
{
    if (!name)
        return NULL;
    vector_push(&subscription->names, copy_string(name));
    return vector_last(&subscription->names);
}

void subscription_read(cutlog_subscription *subscription, struct reader_plan plan,
                       const struct msg_answer *now)
{
    cutlog *log = subscription->log;
    pthread_mutex_lock(&log->engine->lock);
    network_learn_layout(&subscription->loop.network, &log->engine->layout);
    pthread_mutex_unlock(&log->engine->lock);
    if (!plan.end)
        plan.end = plan.query.follow ? UINT64_MAX : now->tail + 1;
    plan.version = now->version;
    plan.archived = now->archived;
    subscription->waited = 0;
    reader_start(&subscription->reader, &plan);
}

static void own_query(cutlog_subscription *subscription, cutlog_query *query)
{
    query->topic = subscription_own(subscription, query->topic);
    query->consumer = subscription_own(subscription, query->consumer);
    for (size_t i = 0; i < query->tag_count; i++)
        subscription->tags[i] = subscription_own(subscription, query->tags[i]);
    query->tags = subscription->tags;
}

static bool query_is_valid(const cutlog_query *query, struct error *error)
{
    struct record tags = {.tags = query->tags, .tag_count = query->tag_count};
    return (!query->topic || name_is_valid("topic", query->topic, error)) &&
           record_is_within_limits(&tags, error) &&
           (query->consumer ? name_is_valid("consumer's name", query->consumer, error)
                            : !query->hold || FAIL(error, ERROR_INVALID,
                                                   "only a named consumer can hold the log"));
}

static bool subscribe_to_snapshot(cutlog_subscription *subscription, struct reader_plan plan)
{
    if (plan.query.consumer)
        return FAIL(client_error(), ERROR_INVALID, "a named consumer cannot read a snapshot");
    struct archive_news news;
    bool ok = client_inquire(subscription->log, WITH_SETTINGS, &news) &&
              snapshot_begin(subscription, plan, &news.message.archive);
    archive_news_free(&news);
    return ok;
}

cutlog_status cutlog_subscribe(cutlog *log, const cutlog_query *query,
                               cutlog_subscription **subscription)
{
    *subscription = NULL;
    struct reader_plan plan = {.query = query ? *query : (cutlog_query){0}};
    struct msg_answer now;
    if (!query_is_valid(&plan.query, client_error()) || !client_ask(log, MESSAGE(MSG_TAIL), &now))
        return client_failure();
    cutlog_subscription *created = subscription_create(log);
    own_query(created, &plan.query);
    if (same_topic(CUTLOG_EVENTS, plan.query.topic))
        plan.names = (struct name_range){"", ""};
    cutlog_status status = CUTLOG_OK;
    if (plan.query.topic && topic_is_snapshot(plan.query.topic))
        status = subscribe_to_snapshot(created, plan) ? CUTLOG_OK : client_failure();
    else if (plan.query.consumer)
        status = membership_begin(created, plan);
    else
        tag_walk_begin(created, plan, &now);
    if (status == CUTLOG_OK)
        *subscription = created;
    else
        cutlog_unsubscribe(created);
    return status;
}

uint64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : system_now() + (uint64_t)timeout_ms * MILLISECOND;
}

static cutlog_status next_in_plan(cutlog_subscription *subscription, cutlog_record *record)
{
    struct reader *reader = &subscription->reader;
    return reader->plan.grain
               ? reader_next_tally(reader, record, &subscription->counted, client_error())
               : reader_next(reader, record, client_error());
}

static cutlog_status take_next(cutlog_subscription *subscription, cutlog_record *record)
{
    cutlog_status status;
    do
        status = next_in_plan(subscription, record);
    while (status == CUTLOG_END && (snapshot_turn(subscription) || tag_walk_turn(subscription)));
    if (status == CUTLOG_TRIMMED && subscription->reader.plan.view == VIEW_SNAPSHOT)
        error_set(client_error(), ERROR_TRIMMED, "the snapshot \"%s\" has been deleted",
                  subscription->snapshot.query.topic);
    return status;
}

static cutlog_status wait_for_next(cutlog_subscription *subscription, cutlog_record *record,
                                   int timeout_ms)
{
    struct reader *reader = &subscription->reader;
    struct socket_loop *loop = &subscription->loop;
    uint64_t now = system_now();
    uint64_t deadline = deadline_after(timeout_ms);
    cutlog_status status;
    bool is_arriving; /* Even with no time to wait, what the socket holds is worth taking. */
    do {
        uint64_t position = reader->next;
        uint64_t starts = reader->starts;
        /* The last look may have made room, or moved past a trim: the machine must act on that. */
        is_arriving = socket_loop_turn(loop, subscription->is_settled ? deadline : 0);
        status = take_next(subscription, record);
        subscription->is_settled =
            status == CUTLOG_TIMEOUT && reader->next == position && reader->starts == starts;
        bool was_suspended = loop->network.clock.resumed_at > now;
        subscription->waited = subscription->is_settled && !was_suspended
                                   ? subscription->waited + loop->network.clock.now - now
                                   : 0;
        is_arriving &= subscription->is_settled;
        now = loop->network.clock.now;
        if (status == CUTLOG_TIMEOUT && !cutlog_is_active(subscription))
            return membership_check(subscription, 0);
        if (!reader->plan.query.follow && subscription->waited > subscription->log->timeout) {
            reader_explain_wait(reader, client_error());
            return client_failure();
        }
    } while (status == CUTLOG_TIMEOUT && (now < deadline || is_arriving));
    return status;
}

cutlog_status cutlog_next(cutlog_subscription *subscription, cutlog_record *record, int timeout_ms)
{
    if (!client_is_usable(subscription->log, false))
        return client_failure();
    cutlog_status status =
        subscription->membership ? membership_check(subscription, timeout_ms) : CUTLOG_OK;
    if (status != CUTLOG_OK)
        return status;
    status = take_next(subscription, record);
    return status == CUTLOG_TIMEOUT ? wait_for_next(subscription, record, timeout_ms) : status;
}

void cutlog_unsubscribe(cutlog_subscription *subscription)
{
    if (!subscription || engine_is_inherited(subscription->log->engine))
        return;
    if (subscription->membership)
        membership_end(subscription);
    reader_stop(&subscription->reader);
    socket_loop_settle(&subscription->loop);
    subscription->is_settled = false;
    vector_each (name, &subscription->names)
        free(*name);
    vector_free(&subscription->names);
    vector_free(&subscription->parts);
    vector_free(&subscription->walk.hints);
    subscription->walk.limit = 0;

    cutlog *log = subscription->log;
    pthread_mutex_lock(&log->engine->lock);
    cutlog_subscription *older = log->spare;
    log->spare = subscription;
    pthread_mutex_unlock(&log->engine->lock);
    subscription_destroy(older);
}

void subscription_destroy(cutlog_subscription *subscription)
{
    if (!subscription)
        return;
    socket_loop_free(&subscription->loop);
    reader_free(&subscription->reader);
    layout_free(&subscription->layout);
    free(subscription);
}
