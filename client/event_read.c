/* Reading an event store. A read starts with pages from the store's owner, which has the indexes.
 * One that follows, or wants every event, then goes on in the store's topic: the log serves that
 * faster, through any change of owner, and the dense numbers prove that nothing is skipped. */
#include <inttypes.h>

#include "base/memory.h"
#include "client/event_calls.h"
#include "client/subscription.h"
#include "wire/names.h"

/* Fewer than this are not worth a subscription. */
enum { FROM_LOG_MIN = 8192 };

struct cutlog_events {
    cutlog *log;
    char topic[NAME_BYTES_MAX + 1];
    const char *stream; /* In the query, if one is being read. */
    byte_vector query;
    struct event_search search; /* What is still to come, beyond the page. */
    uint64_t first_version;
    bool follows;
    struct event_page start;

    struct slice page;
    struct fields entries;
    bool has_more_pages;
    struct awaited_call next_page;

    cutlog_subscription *subscription;
    uint64_t passed, passed_position; /* Every event up to this one is given or left out. */

    struct event parsed;
    char type[NAME_BYTES_MAX + 1];
    cutlog_read_done *done;
    void *context;
};

static bool is_valid(const cutlog_event_read *read, struct error *error)
{
    if (read->follow && read->backwards)
        return FAIL(error, ERROR_INVALID, "a read cannot both follow and go backwards");
    if (read->stream && read->query.count > 0)
        return FAIL(error, ERROR_INVALID, "a read takes a stream or a query, not both");
    return table_takes_name(TABLE_EVENTS, "store's name", read->store, error) &&
           (!read->stream || name_is_valid("stream", read->stream, error));
}

static void make_call(cutlog_events *events, byte_vector *body)
{
    events->next_page.call = (struct call){
        {.kind = CALL_READ, .table = TABLE_EVENTS, .name = events->topic + strlen(EVENTS_PREFIX)},
        .timeout = events->follows && events->page.owner ? NEVER : 0};
    put_event_search(body, &events->search);
}

static cutlog_events *create(cutlog *log, const cutlog_event_read *read, byte_vector *body)
{
    if (!is_valid(read, client_error()))
        return NULL;
    cutlog_events *events = NEW(cutlog_events);
    events->log = log;
    events->follows = read->follow;
    stpcpy(stpcpy(events->topic, EVENTS_PREFIX), read->store);
    cutlog_item of_stream = {.tags = &read->stream, .tag_count = 1};
    put_query(&events->query, read->stream ? (cutlog_event_query){&of_stream, 1} : read->query);
    if (read->stream) {
        events->stream =
            (char *)events->query.items + events->query.count - strlen(read->stream) - 1;
        events->first_version = read->from;
    }
    uint64_t from = read->stream ? 0 : read->from;
    events->search = (struct event_search){.first = read->backwards ? 1 : MAX(from, 1),
                                           .last = read->backwards && from ? from : UINT64_MAX,
                                           .version = events->first_version,
                                           .limit = read->limit ? read->limit : UINT64_MAX,
                                           .is_backwards = read->backwards,
                                           .query = slice_of(&events->query)};
    make_call(events, body);
    struct fields made = {slice_borrow(body->items + 1, body->count - 1)};
    if (take_event_search(made, &(struct event_search){0}, client_error()))
        return events;
    vector_free(body);
    cutlog_close_events(events);
    return NULL;
}

static bool take_page(cutlog_events *events)
{
    struct event_search *search = &events->search;
    struct event_page page = {0};
    bool is_first = !events->page.owner;
    slice_release(&events->page);
    events->page = events->next_page.call.answer;
    events->next_page.call.answer = (struct slice){0};
    events->entries = (struct fields){events->page};
    struct slice header = take_bytes(&events->entries, sizeof page);
    vector_copy(&page, header.data, header.size);
    if (is_first)
        events->start = page;
    events->has_more_pages = page.resume != 0;
    search->version = 0;
    search->last = MIN(search->last, events->start.head);
    if (page.resume)
        *(search->is_backwards ? &search->last : &search->first) = page.resume;
    return header.size > 0 ||
           FAIL(client_error(), ERROR_UNAVAILABLE, "the server's answer makes no sense");
}

static cutlog_status finish_opening(cutlog_events **events, cutlog_status status)
{
    if (status == CUTLOG_OK && take_page(*events))
        return CUTLOG_OK;
    cutlog_close_events(*events);
    *events = NULL;
    return client_failure();
}

cutlog_status cutlog_read_events(cutlog *log, const cutlog_event_read *read, cutlog_events **events)
{
    byte_vector body = {0};
    *events = create(log, read, &body);
    if (!*events)
        return client_failure();
    return finish_opening(events, client_begin_call(log, &(*events)->next_page, &body)
                                      ? client_await_call(&(*events)->next_page, NEVER)
                                      : client_failure());
}

static void on_opened(struct call *call)
{
    cutlog_events *events = CONTAINER_OF(call, cutlog_events, next_page.call);
    cutlog_read_done *done = events->done;
    void *context = events->context;
    cutlog_status status = finish_opening(&events, client_outcome(call));
    done(context, status, events);
}

cutlog_status cutlog_read_events_async(cutlog *log, const cutlog_event_read *read,
                                       cutlog_read_done *done, void *context)
{
    byte_vector body = {0};
    cutlog_events *events = create(log, read, &body);
    if (!events)
        return client_failure();
    events->done = done;
    events->context = context;
    events->next_page.call.done = on_opened;
    return client_start_call(log, &events->next_page.call, &body)
               ? CUTLOG_OK
               : finish_opening(&events, client_failure());
}

uint64_t cutlog_head(const cutlog_events *events)
{
    return events->start.head;
}

static bool prefers_log(const cutlog_events *events)
{
    const struct event_search *search = &events->search;
    return search->query.size == 0 && !search->is_backwards &&
           MIN(search->last - search->first, search->limit) >= FROM_LOG_MIN;
}

static bool ask_for_page(cutlog_events *events)
{
    byte_vector body = {0};
    call_release(&events->next_page.call);
    make_call(events, &body);
    return client_begin_call(events->log, &events->next_page, &body);
}

/* Only a read that is sure to want the next page asks before it has finished this one. */
static void read_ahead(cutlog_events *events)
{
    if (events->search.limit > UINT64_MAX / 2 && !events->next_page.is_pending &&
        !prefers_log(events) && !engine_is_this_thread(events->log->engine))
        (void)ask_for_page(events);
}

static cutlog_status turn_page(cutlog_events *events, uint64_t deadline)
{
    if (!events->next_page.is_pending && !ask_for_page(events))
        return client_failure();
    cutlog_status status = client_await_call(&events->next_page, deadline);
    return status == CUTLOG_OK && !take_page(events) ? client_failure() : status;
}

static cutlog_status turn_to_log(cutlog_events *events)
{
    if (!events->has_more_pages) {
        events->passed = events->start.head;
        events->passed_position = events->start.head_position;
    }
    cutlog_query query = {events->topic, .from = events->passed ? events->passed_position + 1 : 0,
                          .follow = events->follows};
    /* A follower needs no tail, so no outage can fail it here. */
    if (!events->follows)
        return cutlog_subscribe(events->log, &query, &events->subscription);
    events->subscription = subscription_create(events->log);
    subscription_read(events->subscription, (struct reader_plan){query}, &(struct msg_answer){0});
    return CUTLOG_OK;
}

static bool is_wanted(const cutlog_events *events, const struct event_stamp *stamp,
                      cutlog_event *event)
{
    const struct event *parsed = &events->parsed;
    if (stamp->number < events->search.first ||
        (events->query.count > 0 && !query_matches(events->search.query, parsed)))
        return false;
    *event =
        (cutlog_event){parsed->type,      parsed->data.data, parsed->data.size,      parsed->tags,
                       parsed->tag_count, stamp->number,     events->passed_position};
    if (events->stream)
        event->version =
            stamp->versions[tag_index(parsed->tags, parsed->tag_count, events->stream)];
    return event->version >= events->first_version;
}

static cutlog_status fail_missing(const cutlog_events *events)
{
    error_set(client_error(), ERROR_DAMAGED, "the topic \"%s\" lacks event %" PRIu64, events->topic,
              events->passed + 1);
    return CUTLOG_DAMAGED;
}

static cutlog_status next_in_log(cutlog_events *events, cutlog_event *event, int timeout_ms)
{
    uint64_t deadline = events->query.count > 0 ? deadline_after(timeout_ms) : NEVER;
    while (events->follows || events->passed < events->start.head) {
        cutlog_record record;
        struct event_stamp stamp;
        cutlog_status status = cutlog_next(events->subscription, &record, timeout_ms);
        if (status != CUTLOG_OK)
            return status == CUTLOG_END ? fail_missing(events) : status;
        struct record logged = {record.topic, record.data, record.size, record.tags,
                                record.tag_count};
        if (!event_from_record(&logged, &events->parsed, &stamp, events->type) ||
            stamp.number != events->passed + 1)
            return fail_missing(events);
        events->passed++;
        events->passed_position = record.position;
        if (is_wanted(events, &stamp, event))
            return CUTLOG_OK;
        if (timeout_ms > 0 && deadline != NEVER)
            timeout_ms = (int)((deadline - MIN(deadline, deadline_after(0))) / MILLISECOND);
    }
    return CUTLOG_END;
}

static cutlog_status next_event(cutlog_events *events, cutlog_event *event, int timeout_ms)
{
    uint64_t deadline = 0;
    while (!events->subscription) {
        if (take_entry(&events->entries, &events->parsed, event)) {
            events->passed = event->number;
            events->passed_position = event->position;
            event->version = events->stream ? event->version : 0;
            if (events->has_more_pages)
                read_ahead(events);
            return CUTLOG_OK;
        }
        if (events->entries.is_broken)
            return fail_missing(events);
        if (!events->has_more_pages && !events->follows)
            return CUTLOG_END;
        if (engine_is_this_thread(events->log->engine))
            return CUTLOG_TIMEOUT;
        if (!client_is_usable(events->log, true))
            return client_failure();
        bool goes_to_log =
            !events->has_more_pages || (!events->next_page.is_pending && prefers_log(events));
        deadline = deadline ? deadline : deadline_after(timeout_ms);
        cutlog_status status = goes_to_log ? turn_to_log(events) : turn_page(events, deadline);
        if (status != CUTLOG_OK)
            return status;
    }
    return next_in_log(events, event, timeout_ms);
}

cutlog_status cutlog_next_event(cutlog_events *events, cutlog_event *event, int timeout_ms)
{
    cutlog_status status =
        events->search.limit ? next_event(events, event, timeout_ms) : CUTLOG_END;
    events->search.limit -= status == CUTLOG_OK;
    return status;
}

static void destroy(struct call *next_page)
{
    cutlog_events *events = CONTAINER_OF(next_page, cutlog_events, next_page.call);
    call_release(next_page);
    slice_release(&events->page);
    vector_free(&events->query);
    free(events);
}

void cutlog_close_events(cutlog_events *events)
{
    if (!events || (events->next_page.is_pending && engine_is_inherited(events->log->engine)))
        return;
    cutlog_unsubscribe(events->subscription);
    client_abandon_call(events->log, &events->next_page, destroy);
}
