#include "wire/events.h"

#include "base/macros.h"
#include "wire/names.h"

enum { DIGITS_MAX = 20 };

void put_names(byte_vector *out, const char *const *names, size_t count)
{
    put_u32(out, (uint32_t)MIN(count, UINT32_MAX));
    for (size_t i = 0; i < count; i++)
        put_string(out, names[i]);
}

static struct name_list take_names(struct fields *fields)
{
    uint32_t count = take_u32(fields);
    struct name_list list = {.count = count};
    for (uint32_t i = 0; i < count && !fields->is_broken; i++) {
        const char *name = take_string(fields);
        list.first = i == 0 ? name : list.first;
        list.end = name + strlen(name) + 1;
    }
    return fields->is_broken ? (struct name_list){0} : list;
}

void put_event(byte_vector *out, const char *type, const char *const *tags, size_t tag_count,
               struct slice data)
{
    put_string(out, type);
    put_names(out, tags, tag_count);
    put_sized(out, data);
}

void take_event(struct fields *fields, struct event *event)
{
    event->type = take_string(fields);
    event->tag_count = take_u32(fields);
    if (event->tag_count > TAGS_MAX) {
        event->tag_count = 0;
        *fields = (struct fields){.is_broken = true};
    }
    for (size_t i = 0; i < event->tag_count; i++)
        event->tags[i] = take_string(fields);
    event->data = take_sized(fields);
}

static void put_decimal(byte_vector *out, uint64_t value, char after)
{
    char digits[DIGITS_MAX + 1], *first = &digits[DIGITS_MAX];
    *first = after;
    do
        *--first = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    append_bytes(out, first, (size_t)(digits + sizeof digits - first));
}

struct record event_to_record(const char *topic, const struct event *event,
                              const struct event_stamp *stamp, byte_vector *scratch)
{
    scratch->count = 0;
    for (size_t i = 0; i <= event->tag_count; i++)
        put_decimal(scratch, i ? stamp->versions[i - 1] : stamp->number,
                    i < event->tag_count ? ',' : ' ');
    append_bytes(scratch, event->type, strlen(event->type));
    put_u8(scratch, '\t');
    append_bytes(scratch, event->data.data, event->data.size);
    return (struct record){topic, scratch->items, scratch->count, event->tags, event->tag_count};
}

bool event_from_record(const struct record *record, struct event *event, struct event_stamp *stamp,
                       char type[NAME_BYTES_MAX + 1])
{
    const char *at = record->data, *end = at + record->size;
    const char *tab = memchr(at, '\t', record->size);
    for (size_t i = 0; tab && i <= record->tag_count && at < tab; i++, at++) {
        uint64_t value = 0;
        for (; *at >= '0' && *at <= '9'; at++)
            value = value * 10 + (uint64_t)(*at - '0');
        *(i ? &stamp->versions[i - 1] : &stamp->number) = value;
    }
    if (!tab || at >= tab || tab - at > NAME_BYTES_MAX)
        return false;
    *(char *)mempcpy(type, at, (size_t)(tab - at)) = '\0';
    event->type = type;
    event->tag_count = record->tag_count;
    for (size_t i = 0; i < record->tag_count; i++)
        event->tags[i] = record->tags[i];
    event->data = slice_borrow(tab + 1, (size_t)(end - tab - 1));
    return true;
}

bool take_query_item(struct fields *query, struct query_item *item)
{
    if (query->rest.size == 0)
        return false;
    item->types = take_names(query);
    item->tags = take_names(query);
    return !query->is_broken;
}

bool item_matches(const struct query_item *item, const struct event *event)
{
    bool has_type = item->types.count == 0;
    name_list_each (type, item->types)
        has_type = has_type || strcmp(type, event->type) == 0;
    name_list_each (tag, item->tags)
        if (!has_type || tag_index(event->tags, event->tag_count, tag) == event->tag_count)
            return false;
    return has_type;
}

bool query_matches(struct slice query, const struct event *event)
{
    struct fields items = {query};
    for (struct query_item item; take_query_item(&items, &item);)
        if (item_matches(&item, event))
            return true;
    return query.size == 0;
}

static bool is_whole(const struct fields *fields, struct error *error)
{
    return fields_are_spent(fields) || FAIL(error, ERROR_INVALID, "the call is malformed");
}

static bool names_are_valid(const char *kind, struct name_list names, struct error *error)
{
    name_list_each (name, names)
        if (!name_is_valid(kind, name, error))
            return false;
    return true;
}

static bool query_is_valid(struct slice query, struct error *error)
{
    struct fields items = {query};
    size_t names = 0;
    for (struct query_item item; take_query_item(&items, &item);) {
        names += MAX(item.types.count + item.tags.count, 1);
        if (names > QUERY_NAMES_MAX)
            return FAIL(error, ERROR_INVALID, "a query is over the limit of %d types and tags",
                        QUERY_NAMES_MAX);
        if (!names_are_valid("type", item.types, error) ||
            !names_are_valid("tag", item.tags, error))
            return false;
    }
    return is_whole(&items, error);
}

static bool event_is_valid(struct fields *events, size_t *data_bytes, size_t *tag_count,
                           struct error *error)
{
    const char *type = take_string(events);
    struct name_list tags = take_names(events);
    size_t size = take_sized(events).size;
    *data_bytes += size;
    *tag_count += tags.count;
    if (has_control_character(type))
        return FAIL(error, ERROR_INVALID, "a type cannot have control characters");
    if (tags.count > TAGS_MAX)
        return FAIL(error, ERROR_INVALID, "an event with %u tags is over the limit of %d",
                    tags.count, TAGS_MAX);
    return name_is_valid("type", type, error) && names_are_valid("tag", tags, error) &&
           size_is_within("an event", size, RECORD_BYTES_MAX, error);
}

static bool events_are_valid(const struct event_append *append, struct error *error)
{
    struct fields events = {append->events};
    size_t data_bytes = 0, tag_count = 0;
    if (append->count == 0 && !*append->upstream)
        return FAIL(error, ERROR_INVALID, "an append needs an event, or an upstream position");
    if (append->count > APPEND_EVENTS_MAX)
        return FAIL(error, ERROR_INVALID, "an append of %u events is over the limit of %d",
                    append->count, APPEND_EVENTS_MAX);
    for (uint32_t i = 0; i < append->count; i++)
        if (!event_is_valid(&events, &data_bytes, &tag_count, error))
            return false;
    if (tag_count > APPEND_TAGS_MAX)
        return FAIL(error, ERROR_INVALID, "an append with %zu tags in all is over the limit of %d",
                    tag_count, APPEND_TAGS_MAX);
    return is_whole(&events, error) &&
           size_is_within("an append", data_bytes, APPEND_BYTES_MAX, error);
}

static bool expectations_are_valid(struct slice expectations, struct error *error)
{
    struct fields fields = {expectations};
    for (size_t count = 1; fields.rest.size > 0; count++, take_u64(&fields)) {
        if (count > QUERY_NAMES_MAX)
            return FAIL(error, ERROR_INVALID, "an append is over the limit of %d streams",
                        QUERY_NAMES_MAX);
        if (!name_is_valid("stream", take_string(&fields), error))
            return false;
    }
    return is_whole(&fields, error);
}

bool take_event_append(struct fields call, struct event_append *append, struct error *error)
{
    append->count = take_u32(&call);
    append->events = take_sized(&call);
    append->has_condition = take_u8(&call);
    append->after = take_u64(&call);
    append->condition = take_sized(&call);
    append->expectations = take_sized(&call);
    append->upstream = take_string(&call);
    append->upstream_position = take_u64(&call);
    append->upstream_first = take_u64(&call);
    if (append->upstream_first > append->upstream_position)
        return FAIL(error, ERROR_INVALID, "the upstream's first position is beyond its last");
    return is_whole(&call, error) && events_are_valid(append, error) &&
           query_is_valid(append->condition, error) &&
           expectations_are_valid(append->expectations, error) &&
           (!*append->upstream || name_is_valid("name of an upstream", append->upstream, error));
}

void put_event_search(byte_vector *out, const struct event_search *search)
{
    put_u8(out, EVENTS_READ);
    put_u64(out, search->first);
    put_u64(out, search->last);
    put_u64(out, search->version);
    put_u64(out, search->limit);
    put_u8(out, search->is_backwards);
    put_sized(out, search->query);
}

bool take_event_search(struct fields call, struct event_search *search, struct error *error)
{
    search->first = take_u64(&call);
    search->last = take_u64(&call);
    search->version = take_u64(&call);
    search->limit = take_u64(&call);
    search->is_backwards = take_u8(&call);
    search->query = take_sized(&call);
    return is_whole(&call, error) && query_is_valid(search->query, error);
}

bool take_event_snapshot(struct fields call, struct event_snapshot *snapshot, struct error *error)
{
    snapshot->name = take_string(&call);
    snapshot->number = take_u64(&call);
    snapshot->data = take_sized(&call);
    return is_whole(&call, error) && name_is_valid("snapshot's name", snapshot->name, error) &&
           size_is_within("a snapshot", snapshot->data.size, RECORD_BYTES_MAX, error);
}
