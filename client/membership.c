/* The public calls of a subscription that reads for a named consumer. The client's own thread keeps
 * the claim alive, so a program may take as long over a record as it likes. */
#include <errno.h>
#include <inttypes.h>

#include "client/subscription.h"
#include "runtime/system.h"

/* A release only saves the standby a wait, and is not worth a longer one. */
#define RELEASE_TIMEOUT SECOND

bool members_advance(cutlog *log)
{
    bool has_news = false;
    vector_each (item, &log->members) {
        struct membership *membership = *item;
        consumer_advance(&membership->consumer);
        has_news |= membership->state != membership->consumer.state;
        membership->state = membership->consumer.state;
    }
    return has_news;
}

/* Waits for the member to get beyond this state. */
static void await(cutlog *log, const struct membership *membership, enum consumer_state state,
                  uint64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    pthread_mutex_lock(&log->engine->lock);
    while (membership->state <= state &&
           pthread_cond_clockwait(&log->progressed, &log->engine->lock, CLOCK_MONOTONIC, &until) !=
               ETIMEDOUT)
        continue;
    pthread_mutex_unlock(&log->engine->lock);
}

cutlog_status membership_check(cutlog_subscription *subscription, int timeout_ms)
{
    struct membership *membership = subscription->membership;
    if (membership->state < CONSUMER_ACTIVE && timeout_ms != 0)
        await(subscription->log, membership, CONSUMER_STANDING_BY, deadline_after(timeout_ms));
    enum consumer_state state = membership->state;
    if (state < CONSUMER_ACTIVE)
        return CUTLOG_TIMEOUT;
    if (state == CONSUMER_ENDED) {
        *client_error() = membership->consumer.error;
        return client_failure();
    }
    if (!membership->committed) {
        membership->committed = membership->plan.query.from = membership->consumer.joined.position;
        subscription_read(subscription, membership->plan, &membership->consumer.joined);
    }
    return CUTLOG_OK;
}

cutlog_status membership_begin(cutlog_subscription *subscription, struct reader_plan plan)
{
    cutlog *log = subscription->log;
    const cutlog_query *query = &plan.query;
    struct membership *membership = NEW(struct membership);
    membership->plan = plan;
    subscription->membership = membership;

    pthread_mutex_lock(&log->engine->lock);
    consumer_start(&membership->consumer, &log->control,
                   (struct msg_bookmark){.name = query->consumer,
                                         .topic = query->topic,
                                         .position = query->from,
                                         .holds = query->hold},
                   log->timeout);
    vector_push(&log->members, membership);
    engine_settle(log->engine);
    pthread_mutex_unlock(&log->engine->lock);
    await(log, membership, CONSUMER_STARTING, NEVER);

    /* A follower that stands by waits through any outage, as it would if it were active. */
    pthread_mutex_lock(&log->engine->lock);
    if (query->follow)
        membership->consumer.timeout = membership->consumer.question.timeout = NEVER;
    pthread_mutex_unlock(&log->engine->lock);
    cutlog_status status = membership_check(subscription, 0);
    return status == CUTLOG_TIMEOUT ? CUTLOG_OK : status;
}

void membership_end(cutlog_subscription *subscription)
{
    cutlog *log = subscription->log;
    struct membership *membership = subscription->membership;
    pthread_mutex_lock(&log->engine->lock);
    consumer_stop(&membership->consumer);
    for (size_t i = 0; i < log->members.count; i++)
        if (log->members.items[i] == membership)
            vector_remove(&log->members, i);
    pthread_mutex_unlock(&log->engine->lock);

    struct error before = *client_error();
    if (membership->consumer.epoch)
        (void)client_pose(
            log, &(struct question){consumer_resignation(&membership->consumer), RELEASE_TIMEOUT});
    *client_error() = before;
    free(membership);
    subscription->membership = NULL;
}

bool cutlog_is_active(cutlog_subscription *subscription)
{
    return !subscription->membership || subscription->membership->state == CONSUMER_ACTIVE;
}

cutlog_status cutlog_await_turn(cutlog_subscription *subscription, int timeout_ms)
{
    if (!client_is_usable(subscription->log, false))
        return client_failure();
    return subscription->membership ? membership_check(subscription, timeout_ms) : CUTLOG_OK;
}

uint64_t cutlog_position(const cutlog_subscription *subscription)
{
    bool has_begun = !subscription->membership || subscription->membership->committed;
    return has_begun ? reader_position(&subscription->reader) : 0;
}

static bool can_skip_to(const cutlog_subscription *subscription, uint64_t position,
                        struct msg_answer *now)
{
    uint64_t next = cutlog_position(subscription);
    if (!subscription->membership || !next)
        return FAIL(client_error(), ERROR_INVALID, "only a consumer's active member can skip");
    if (position < next)
        return FAIL(client_error(), ERROR_INVALID,
                    "cannot skip back to position %" PRIu64 " from %" PRIu64, position, next);
    return client_ask(subscription->log, MESSAGE(MSG_TAIL), now) &&
           (position <= now->tail + 1 ||
            FAIL(client_error(), ERROR_NOT_FOUND,
                 "there is no position %" PRIu64 ": the next will be %" PRIu64, position,
                 now->tail + 1));
}

cutlog_status cutlog_skip_to(cutlog_subscription *subscription, uint64_t position)
{
    struct msg_answer now;
    if (!can_skip_to(subscription, position, &now))
        return client_failure();
    reader_stop(&subscription->reader);
    socket_loop_settle(&subscription->loop);
    subscription->is_settled = false;
    subscription->membership->plan.query.from = position;
    subscription_read(subscription, subscription->membership->plan, &now);
    return CUTLOG_OK;
}

cutlog_status cutlog_commit(cutlog_subscription *subscription)
{
    struct membership *membership = subscription->membership;
    if (!membership) {
        error_set(client_error(), ERROR_INVALID, "only a named consumer's subscription can commit");
        return CUTLOG_INVALID;
    }
    uint64_t position = cutlog_position(subscription);
    if (position <= membership->committed)
        return CUTLOG_OK;
    struct message command = consumer_commit(&membership->consumer, position);
    if (!client_ask(subscription->log, &command, NULL))
        return client_failure();
    membership->committed = position;
    return CUTLOG_OK;
}
