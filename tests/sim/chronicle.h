/* What the users of some event stores asked and were told, and a check that it is linearizable. The
 * events' numbers give the only order that the appends can have, so no search is needed. */
#pragma once

#include "client/event_calls.h"
#include "tests/sim/world.h"

enum { STORES = 4, EVENT_TYPES = 3, EVENT_TAGS = 5, EVENTS_IN_AN_APPEND_MAX = 3, ITEMS_MAX = 2 };

extern const char *const store_names[STORES], *const type_names[EVENT_TYPES],
                                                  *const tag_names[EVENT_TAGS];

/* A bit for each type and tag. An event has one type. */
struct shape {
    unsigned types, tags;
};

struct seen_event {
    uint64_t number, version, operation, index;
};

struct operation {
    struct call call;
    uint64_t id;
    unsigned user, store;
    bool is_read;
    struct shape items[ITEMS_MAX]; /* Of the query, or the condition. */
    size_t item_count;

    struct shape events[EVENTS_IN_AN_APPEND_MAX];
    size_t event_count;
    bool has_condition;
    uint64_t after;
    int stream; /* The tag whose version is expected, or -1. */
    uint64_t version;
    char key[24];
    const struct operation *original; /* If it repeats one that was stored, under the same key. */

    struct event_search search;
    struct event_page page;
    VECTOR(struct seen_event) seen;

    uint64_t floor;   /* The highest number that anyone knew of when it began. */
    uint64_t horizon; /* How many operations had begun when it ended. */
    bool is_over;
    uint64_t head;         /* That a stored append was told. */
    uint64_t first_number; /* That the log has it at, or 0. */
};

struct chronicle {
    struct world *world;
    VECTOR(struct operation *) operations;
    uint64_t known[STORES];
    VECTOR(struct seen_event) logged[STORES]; /* As read from the stores' topics. */
};

/* What an event's data starts with. */
struct event_identity {
    uint64_t operation, index;
};

struct operation *chronicle_begin(struct chronicle *chronicle, unsigned user, unsigned store);
/* Takes the outcome of its call. */
void chronicle_end(struct chronicle *chronicle, struct operation *operation);
void chronicle_on_record(struct chronicle *chronicle, unsigned store, const cutlog_record *record);
/* Call once the topics have been read to their ends. */
void chronicle_check(struct chronicle *chronicle);
void chronicle_free(struct chronicle *chronicle);
