/* The event store's calls, answers and records. docs/storage.md has the formats. Clients check what
 * they have put together with the very code that servers do. */
#pragma once

#include "base/fields.h"
#include "base/limits.h"
#include "wire/batch.h"

/* The first byte of a call, and what follows it. */
enum event_operation {
    EVENTS_APPEND,        /* As struct event_append lists. Answer: the store's head */
    EVENTS_READ,          /* struct event_search. Answer: struct event_page, then entries */
    EVENTS_TRACKED,       /* The upstream. Answer: its position */
    EVENTS_SAVE_SNAPSHOT, /* Its name, then the snapshot: a number and sized data */
    EVENTS_LOAD_SNAPSHOT, /* Its name. Answer: the snapshot */
};

struct event {
    const char *type;
    const char *tags[TAGS_MAX];
    size_t tag_count;
    struct slice data;
};

void put_event(byte_vector *out, const char *type, const char *const *tags, size_t tag_count,
               struct slice data);
void take_event(struct fields *fields, struct event *event);

/* Where the log has an event: its number, and for each of its tags, how many events so far have it.
 */
struct event_stamp {
    uint64_t number;
    uint64_t versions[TAGS_MAX];
};

/* A record has the event's tags, and as its data "NUMBER,VERSION,VERSION TYPE", a tab, and the
 * event's. It borrows from the event and `scratch`. */
struct record event_to_record(const char *topic, const struct event *event,
                              const struct event_stamp *stamp, byte_vector *scratch);
/* `type` gets the copy of the type that the event points to. False if it is no such record. */
bool event_from_record(const struct record *record, struct event *event, struct event_stamp *stamp,
                       char type[NAME_BYTES_MAX + 1]);

/* Strings that lie end to end. */
struct name_list {
    const char *first, *end;
    uint32_t count;
};

#define name_list_each(name, list)                                                                 \
    for (const char *(name) = (list).first; (name) != (list).end; (name) += strlen(name) + 1)

void put_names(byte_vector *out, const char *const *names, size_t count);

/* A query is the bytes of its items, each of which is its types and then its tags. */
struct query_item {
    struct name_list types, tags;
};

/* False at the end. */
bool take_query_item(struct fields *query, struct query_item *item);
bool item_matches(const struct query_item *item, const struct event *event);
/* An empty one matches every event. */
bool query_matches(struct slice query, const struct event *event);

struct event_append {
    uint32_t count;
    struct slice events; /* Sized, as are the other two slices. */
    bool has_condition;
    uint64_t after;
    struct slice condition;
    struct slice expectations; /* Each is a stream and a version. */
    const char *upstream;      /* Or empty. */
    uint64_t upstream_position, upstream_first;
};

struct event_search {
    uint64_t first, last; /* Numbers. */
    uint64_t version;     /* If not 0, the query is one tag, and the search starts at this. */
    uint64_t limit;
    bool is_backwards;
    struct slice query;
};

void put_event_search(byte_vector *out, const struct event_search *search);

/* These take what follows the operation, and check it against the limits. */
bool take_event_append(struct fields call, struct event_append *append, struct error *error);
bool take_event_search(struct fields call, struct event_search *search, struct error *error);

struct event_snapshot {
    const char *name;
    uint64_t number;
    struct slice data;
};

bool take_event_snapshot(struct fields call, struct event_snapshot *snapshot, struct error *error);

/* Each entry after it is a number, a version, a position in the log, and an event. */
struct event_page {
    uint64_t head, head_position;
    uint64_t resume; /* The number that the search goes on from, or 0 if it is over. */
};
