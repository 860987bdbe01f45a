/* The loop that all consumers share. It reaches the cluster only through the public calls.
 *
 * - A program's checkpoint decides where it resumes. The cluster's commit follows that.
 * - A position is committed only once the program has saved it, so a hold never passes it.
 * - A turn is one subscription: standing by, resuming, and reading until it ends or is deposed. */
#include <inttypes.h>

#include "client/client.h"
#include "runtime/system.h"

#define REPORT_PERIOD SECOND
#define RETRY_PAUSE (100 * MILLISECOND)

enum { DEFAULT_CHECKPOINT_MS = 1000, IDLE_SHARE = 10, LOOK_MS = 100 };

struct member {
    cutlog *log;
    cutlog_query query;
    cutlog_handlers handlers;
    uint64_t period;
    bool is_founder; /* No member can have read anything before this one. */

    /* Of this turn: */
    cutlog_subscription *subscription;
    uint64_t saved;      /* The position of the last checkpoint. */
    uint64_t applied_at; /* When a record last came, or 0 if none has since that checkpoint. */
    uint64_t save_at, report_at;
};

static bool should_stop(const struct member *member)
{
    return member->handlers.should_stop && member->handlers.should_stop(member->handlers.context);
}

static cutlog_status handler_failed(const struct member *member, const char *task,
                                    uint64_t position)
{
    error_set(client_error(), (enum error_code)CUTLOG_ABORTED,
              "the consumer \"%s\" could not %s at position %" PRIu64, member->query.consumer, task,
              position);
    return CUTLOG_ABORTED;
}

static void tell(struct member *member, cutlog_standing standing)
{
    if (member->handlers.report)
        member->handlers.report(member->handlers.context, &standing);
    member->report_at = system_now() + REPORT_PERIOD;
}

/* Only a follower waits through an outage. For it, this turns the failure into a report. */
static cutlog_status wait_out(struct member *member, cutlog_status status)
{
    if (!member->query.follow || (status != CUTLOG_UNAVAILABLE && status != CUTLOG_UNKNOWN))
        return status;
    struct error cause = *client_error(); /* The handler may make calls of its own. */
    uint64_t position = member->subscription ? cutlog_position(member->subscription) : 0;
    tell(member, (cutlog_standing){position > 0, position, .outage = cause.message});
    return CUTLOG_OK;
}

static cutlog_status report_lag(struct member *member)
{
    uint64_t position = cutlog_position(member->subscription), tail = 0;
    cutlog_status status = member->handlers.report ? cutlog_tail(member->log, &tail) : CUTLOG_OK;
    if (status == CUTLOG_OK)
        tell(member, (cutlog_standing){true, position, position > tail ? 0 : tail + 1 - position});
    return wait_out(member, status);
}

/* The position also moves past other topics' records, and must, or a hold would keep them. */
static cutlog_status save(struct member *member)
{
    const cutlog_handlers *handlers = &member->handlers;
    uint64_t position = cutlog_position(member->subscription);
    if (position != member->saved) {
        if (handlers->checkpoint && !handlers->checkpoint(handlers->context, position))
            return handler_failed(member, "make a checkpoint", position);
        member->saved = position;
        member->report_at = 0;
    }
    cutlog_status status = wait_out(member, cutlog_commit(member->subscription));
    member->applied_at = 0;
    member->save_at = system_now() + member->period;
    return status;
}

/* CUTLOG_TIMEOUT if it was stopped first. */
static cutlog_status stand_by(struct member *member)
{
    cutlog_status status = cutlog_await_turn(member->subscription, 0);
    member->report_at = 0;
    while (status == CUTLOG_TIMEOUT && !should_stop(member)) {
        member->is_founder = false;
        if (system_now() >= member->report_at)
            tell(member, (cutlog_standing){0});
        status = cutlog_await_turn(member->subscription, LOOK_MS);
    }
    return status;
}

/* Only a seek moves a commit back, and with it the hold. It deposes this member too. */
static cutlog_status rewind_to(const struct member *member, uint64_t position)
{
    cutlog_status status = cutlog_seek_consumer(member->log, member->query.consumer, position);
    return status == CUTLOG_OK ? CUTLOG_CONFLICT : status;
}

static cutlog_status resume(struct member *member)
{
    uint64_t committed = cutlog_position(member->subscription);
    bool is_founder = member->is_founder;
    member->is_founder = false;
    member->query.hold = false; /* The cluster remembers it, until an operator releases it. */
    member->saved = member->handlers.restore ? 0 : committed;
    if (member->handlers.restore &&
        !member->handlers.restore(member->handlers.context, &member->saved))
        return handler_failed(member, "restore its state to take over", committed);

    /* A lost state needs every record again, so the first that is left will not do. */
    uint64_t beginning = is_founder ? committed : MAX(member->query.from, 1);
    uint64_t position = member->saved ? member->saved : beginning;
    cutlog_status status = CUTLOG_OK;
    if (position < committed)
        status = rewind_to(member, position);
    else if (position > committed)
        status = cutlog_skip_to(member->subscription, position);
    if (status == CUTLOG_OK || status == CUTLOG_CONFLICT)
        return status;
    struct error cause = *client_error();
    error_set(client_error(), cause.code, "the consumer \"%s\" %s: %s", member->query.consumer,
              member->saved ? "cannot resume from its checkpoint"
                            : "has no checkpoint, and cannot replay the log",
              cause.message);
    return status;
}

static cutlog_status pass_gap(const struct member *member, const cutlog_record *gap)
{
    cutlog_range positions = {gap->position, gap->position + gap->size};
    if (member->handlers.gap)
        return member->handlers.gap(member->handlers.context, positions)
                   ? CUTLOG_OK
                   : handler_failed(member, "pass the gap", positions.first);
    error_set(client_error(), ERROR_TRIMMED,
              "positions %" PRIu64 " to %" PRIu64 " are trimmed from their topics", positions.first,
              positions.end - 1);
    return CUTLOG_TRIMMED;
}

/* What came before a record that cannot be read need not be applied again. */
static cutlog_status save_before_failing(struct member *member, cutlog_status status)
{
    struct error cause = *client_error();
    if (status == CUTLOG_TRIMMED || status == CUTLOG_DAMAGED)
        (void)save(member);
    *client_error() = cause;
    return status;
}

static cutlog_status take_next(struct member *member)
{
    int wait_ms = (int)MIN(member->period / IDLE_SHARE / MILLISECOND + 1, LOOK_MS);
    cutlog_record record;
    cutlog_status status = cutlog_next(member->subscription, &record, wait_ms);
    if (status == CUTLOG_GAP)
        return pass_gap(member, &record);
    if (status != CUTLOG_OK)
        return save_before_failing(member, status);
    return member->handlers.apply(member->handlers.context, &record)
               ? CUTLOG_OK
               : handler_failed(member, "apply the record", record.position);
}

static cutlog_status do_chores(struct member *member, bool has_applied)
{
    uint64_t now = system_now();
    if (has_applied)
        member->applied_at = now;
    bool is_idle = member->applied_at && now - member->applied_at >= member->period / IDLE_SHARE;
    cutlog_status status = is_idle || now >= member->save_at ? save(member) : CUTLOG_OK;
    return status == CUTLOG_OK && now >= member->report_at ? report_lag(member) : status;
}

static cutlog_status read_records(struct member *member)
{
    /* At once, as the commit may trail the checkpoint, or a founder has none yet. */
    member->save_at = member->report_at = 0;
    cutlog_status status = do_chores(member, false);
    while (status == CUTLOG_OK && !should_stop(member)) {
        status = take_next(member);
        if (status == CUTLOG_OK || status == CUTLOG_TIMEOUT)
            status = do_chores(member, status == CUTLOG_OK);
    }
    return status == CUTLOG_OK || status == CUTLOG_END ? save(member) : status;
}

static cutlog_status check_if_founder(struct member *member)
{
    cutlog_bookmark *bookmarks;
    size_t count;
    cutlog_status status = cutlog_bookmarks(member->log, &bookmarks, &count);
    for (size_t i = 0; i < count; i++)
        member->is_founder &= strcmp(bookmarks[i].name, member->query.consumer) != 0;
    free(bookmarks);
    return status;
}

static cutlog_status take_turn(struct member *member)
{
    cutlog_status status = member->is_founder ? check_if_founder(member) : CUTLOG_OK;
    if (status == CUTLOG_OK)
        status = cutlog_subscribe(member->log, &member->query, &member->subscription);
    if (status == CUTLOG_OK)
        status = stand_by(member);
    if (status == CUTLOG_OK)
        status = resume(member);
    if (status == CUTLOG_OK)
        status = read_records(member);
    cutlog_unsubscribe(member->subscription);
    member->subscription = NULL;
    return status == CUTLOG_TIMEOUT ? CUTLOG_OK : status;
}

static bool can_run(const cutlog_query *query, const cutlog_handlers *handlers, struct error *error)
{
    if (!query || !query->consumer)
        return FAIL(error, ERROR_INVALID, "the query must name a consumer");
    if (!handlers || !handlers->apply)
        return FAIL(error, ERROR_INVALID, "a consumer needs an apply handler");
    return !handlers->restore || handlers->checkpoint ||
           FAIL(error, ERROR_INVALID, "a consumer that restores needs a checkpoint handler");
}

cutlog_status cutlog_consume(cutlog *log, const cutlog_query *query,
                             const cutlog_handlers *handlers)
{
    if (!can_run(query, handlers, client_error()))
        return client_failure();
    uint32_t period_ms = handlers->checkpoint_ms ? handlers->checkpoint_ms : DEFAULT_CHECKPOINT_MS;
    struct member member = {log, *query, *handlers, period_ms * MILLISECOND,
                            .is_founder = handlers->restore != NULL};
    do {
        cutlog_status status = take_turn(&member);
        if (status == CUTLOG_CONFLICT)
            continue;
        if (status == CUTLOG_OK || wait_out(&member, status) != CUTLOG_OK)
            return status;
        system_sleep_until(system_now() + RETRY_PAUSE);
    } while (!should_stop(&member));
    return CUTLOG_OK;
}
