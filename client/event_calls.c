#include "client/event_calls.h"

#include "base/checksum.h"
#include "wire/names.h"

/* For a sized field whose size is not known yet. */
static size_t begin_sized(byte_vector *out)
{
    put_u32(out, 0);
    return out->count;
}

static void end_sized(byte_vector *out, size_t start)
{
    uint32_t size = (uint32_t)(out->count - start);
    memcpy(out->items + start - sizeof size, &size, sizeof size);
}

void put_query(byte_vector *out, cutlog_event_query query)
{
    vector_each (item, &query) {
        put_names(out, item->types, item->type_count);
        put_names(out, item->tags, item->tag_count);
    }
}

static void put_conditions(byte_vector *out, const cutlog_event_append *append)
{
    cutlog_condition condition = append->condition ? *append->condition : (cutlog_condition){0};
    put_u8(out, append->condition != NULL);
    put_u64(out, condition.after);
    size_t start = begin_sized(out);
    put_query(out, condition.query);
    end_sized(out, start);
    start = begin_sized(out);
    for (size_t i = 0; i < append->expectation_count; i++) {
        put_string(out, append->expectations[i].stream);
        put_u64(out, append->expectations[i].version);
    }
    end_sized(out, start);
}

/* Before anything is copied. */
static bool has_bounded_size(const cutlog_event_append *append, size_t *size, struct error *error)
{
    for (size_t i = 0; i < append->count; i++) {
        if (!size_is_within("an event", append->events[i].size, RECORD_BYTES_MAX, error))
            return false;
        *size += append->events[i].size;
    }
    return size_is_within("an append", *size, APPEND_BYTES_MAX, error);
}

static uint64_t digest_of(const struct event_append *append)
{
    uint32_t sum = checksum(0, append->events.data, append->events.size);
    sum = checksum(sum, append->upstream, strlen(append->upstream));
    return append->events.size << 32 | checksum(sum, &append->upstream_position, sizeof(uint64_t));
}

bool make_append_call(const cutlog_event_append *append, struct msg_call *message,
                      byte_vector *body, struct error *error)
{
    const char *key = append->idempotency_key;
    size_t data_bytes = 0;
    if (!table_takes_name(TABLE_EVENTS, "store's name", append->store, error) ||
        (key && !name_is_valid("key", key, error)) ||
        (append->upstream && !name_is_valid("name of an upstream", append->upstream, error)) ||
        !has_bounded_size(append, &data_bytes, error))
        return false;
    vector_reserve(body, data_bytes + 256);
    put_u8(body, EVENTS_APPEND);
    put_u32(body, (uint32_t)MIN(append->count, UINT32_MAX));
    size_t start = begin_sized(body);
    for (const cutlog_event *event = append->events; event != append->events + append->count;
         event++)
        put_event(body, event->type, event->tags, event->tag_count,
                  slice_borrow(event->data, event->size));
    end_sized(body, start);
    put_conditions(body, append);
    put_string(body, append->upstream);
    uint64_t position = append->upstream ? append->upstream_position : 0;
    put_u64(body, position);
    put_u64(body, append->upstream && append->upstream_first ? append->upstream_first : position);

    struct event_append taken;
    if (!take_event_append((struct fields){slice_borrow(body->items + 1, body->count - 1)}, &taken,
                           error))
        return false;
    *message = (struct msg_call){.kind = CALL_COMMAND,
                                 .table = TABLE_EVENTS,
                                 .name = append->store,
                                 .key = key,
                                 .digest = key ? digest_of(&taken) : 0};
    return true;
}

bool take_entry(struct fields *entries, struct event *parsed, cutlog_event *event)
{
    if (entries->rest.size == 0)
        return false;
    event->number = take_u64(entries);
    event->version = take_u64(entries);
    event->position = take_u64(entries);
    take_event(entries, parsed);
    event->type = parsed->type;
    event->data = parsed->data.data;
    event->size = parsed->data.size;
    event->tags = parsed->tags;
    event->tag_count = parsed->tag_count;
    return !entries->is_broken;
}
