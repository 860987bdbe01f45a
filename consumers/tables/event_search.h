/* Finds the events of a store that match a query. */
#pragma once

#include "consumers/partition/table.h"
#include "wire/events.h"

/* The kinds of key that consumers/tables/event_store.h lists. */
enum {
    HEAD = 'h',
    BY_NUMBER = 'e',

    BY_TAG = 't',
    BY_TYPE = 'y',
    UPSTREAM = 'u',
    SNAPSHOT = 's'
};

struct tag_count {
    uint64_t events, last;
};

/* It lies right after the tag's last event, so that writing both costs little more than one. */
#define TAG_COUNT UINT64_MAX

static inline void key_for_tag(struct key *key, const char *tag, uint64_t number)
{
    key_restart(key, BY_TAG);
    key_add_name(key, tag);
    key_add_number(key, number);
}

/* All zero for a store or a tag with no event. The page's `resume` is left 0. */
struct event_page store_head(struct table_call *request);
struct tag_count count_tag(struct table_call *request, const char *tag);

/* Gives the number of some event above `after` that matches, or 0. False, with the error set, if
 * that is too much work. */
bool find_any_event(struct table_call *request, struct slice query, uint64_t after, uint64_t head,
                    uint64_t *number);
/* Answers with a page. */
void search_events(struct table_call *request, struct event_search wanted);
