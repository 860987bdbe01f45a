#include "consumers/tables/event_store.h"

#include <inttypes.h>

#include "base/check.h"
#include "consumers/tables/event_search.h"
#include "wire/names.h"

/* For all the copies of one event under its tags. */
#define COPIES_BYTES_MAX (4 * KIB)

static void apply_tag(writes *out, struct key *key, const char *tag, struct tag_count count,
                      struct slice copy)
{
    key_for_tag(key, tag, TAG_COUNT);
    write_pair(out, key_slice(key), slice_borrow(&count, sizeof count));
    key_for_tag(key, tag, count.last);
    write_parts(out, key_slice(key), slice_borrow(&count.events, sizeof count.events), copy);
}

static void apply(writes *out, struct key *key, const struct record *record, uint64_t position)
{
    struct event event;
    struct event_stamp stamp;
    char type[NAME_BYTES_MAX + 1];
    CHECK(event_from_record(record, &event, &stamp, type));
    /* No decision looks at data. */
    if (position == 0)
        event.data.size = 0;
    byte_vector stored = {0};
    vector_reserve(&stored, event.data.size + 128);
    put_u64(&stored, position);
    put_event(&stored, type, event.tags, event.tag_count, event.data);

    key_restart(key, HEAD);
    write_parts(out, key_slice(key), slice_borrow(&stamp.number, sizeof stamp.number),
                slice_borrow(&position, sizeof position));
    key_restart(key, BY_NUMBER);
    key_add_number(key, stamp.number);
    write_pair(out, key_slice(key), slice_of(&stored));
    key_restart(key, BY_TYPE);
    key_add_name(key, type);
    key_add_number(key, stamp.number);
    write_pair(out, key_slice(key), (struct slice){0});
    for (size_t i = 0; i < event.tag_count; i++) {
        /* Many a second tag is unique to its event, and would not repay the copy. */
        bool is_copied =
            stored.count * event.tag_count <= COPIES_BYTES_MAX && (i == 0 || stamp.versions[i] > 1);
        apply_tag(out, key, event.tags[i], (struct tag_count){stamp.versions[i], stamp.number},
                  is_copied ? slice_of(&stored) : (struct slice){0});
    }
    vector_free(&stored);
}

static bool get_named(struct table_call *request, char kind, const char *name, struct fields *value)
{
    *value = (struct fields){0};
    key_restart(&request->key, kind);
    key_add_name(&request->key, name);
    return view_get(request->view, key_slice(&request->key), &value->rest);
}

static bool expectations_hold(struct table_call *request, struct slice expectations)
{
    for (struct fields fields = {expectations}; fields.rest.size > 0;) {
        const char *stream = take_string(&fields);
        uint64_t expected = take_u64(&fields), version = count_tag(request, stream).events;
        if (version != expected)
            return FAIL(&request->error, ERROR_CONFLICT,
                        "the stream \"%s\" is at version %" PRIu64 ", not %" PRIu64, stream,
                        version, expected);
    }
    return true;
}

static bool conditions_hold(struct table_call *request, const struct event_append *append,
                            uint64_t head)
{
    uint64_t match = 0;
    if (append->has_condition &&
        !find_any_event(request, append->condition, append->after, head, &match))
        return false;
    if (match)
        return FAIL(&request->error, ERROR_CONFLICT,
                    "the condition does not hold: event %" PRIu64 " matches it", match);
    struct fields tracked;
    if (*append->upstream && get_named(request, UPSTREAM, append->upstream, &tracked)) {
        uint64_t position = take_u64(&tracked);
        if (append->upstream_first <= position)
            return FAIL(&request->error, ERROR_CONFLICT,
                        "the upstream \"%s\" is at position %" PRIu64 " already", append->upstream,
                        position);
    }
    return expectations_hold(request, append->expectations);
}

static bool decide_append(struct table_call *request, struct decision *decision, struct fields call)
{
    struct event_append append;
    struct event_stamp stamp;
    stamp.number = store_head(request).head;
    if (!take_event_append(call, &append, &request->error) ||
        !conditions_hold(request, &append, stamp.number))
        return false;
    byte_vector scratch = {0};
    for (struct fields events = {append.events}; events.rest.size > 0;) {
        struct event event;
        take_event(&events, &event);
        stamp.number++;
        for (size_t i = 0; i < event.tag_count; i++)
            stamp.versions[i] = count_tag(request, event.tags[i]).events + 1;
        decision_log(decision, event_to_record(NULL, &event, &stamp, &scratch));
    }
    vector_free(&scratch);
    if (*append.upstream) {
        key_restart(&request->key, UPSTREAM);
        key_add_name(&request->key, append.upstream);
        decision_note(decision, &request->key,
                      slice_borrow(&append.upstream_position, sizeof append.upstream_position));
    }
    put_u64(request->answer, stamp.number);
    return true;
}

static bool decide_snapshot(struct table_call *request, struct decision *decision,
                            struct fields call)
{
    struct event_snapshot snapshot;
    struct fields kept;
    uint64_t head = store_head(request).head;
    if (!take_event_snapshot(call, &snapshot, &request->error))
        return false;
    if (snapshot.number > head)
        return FAIL(&request->error, ERROR_INVALID,
                    "there is no event %" PRIu64 ": the store's head is %" PRIu64, snapshot.number,
                    head);
    take_string(&call);
    if (!get_named(request, SNAPSHOT, snapshot.name, &kept) || take_u64(&kept) <= snapshot.number)
        decision_note(decision, &request->key, call.rest);
    return true;
}

static bool fail_unknown(struct table_call *request)
{
    return FAIL(&request->error, ERROR_INVALID, "there is no such operation");
}

static bool decide(struct table_call *request, struct decision *decision)
{
    struct fields call = {request->body};
    uint8_t operation = take_u8(&call);
    return operation == EVENTS_APPEND          ? decide_append(request, decision, call)
           : operation == EVENTS_SAVE_SNAPSHOT ? decide_snapshot(request, decision, call)
                                               : fail_unknown(request);
}

static bool read_named(struct table_call *request, char kind, const char *what, struct fields call)
{
    const char *name = take_string(&call);
    struct fields value;
    if (!name_is_valid("name", name, &request->error))
        return false;
    if (!get_named(request, kind, name, &value))
        return FAIL(&request->error, ERROR_NOT_FOUND, "the store \"%s\" has no %s \"%s\"",
                    request->name, what, name);
    append_bytes(request->answer, value.rest.data, value.rest.size);
    return true;
}

static bool read_store(struct table_call *request)
{
    struct fields call = {request->body};
    struct event_search search;
    switch (take_u8(&call)) {
    case EVENTS_READ:
        if (!take_event_search(call, &search, &request->error))
            return false;
        search_events(request, search);
        return true;
    case EVENTS_TRACKED:
        return read_named(request, UPSTREAM, "position for the upstream", call);
    case EVENTS_LOAD_SNAPSHOT:
        return read_named(request, SNAPSHOT, "snapshot", call);
    default:
        return fail_unknown(request);
    }
}

const struct object_table event_store = {decide, read_store, apply};
