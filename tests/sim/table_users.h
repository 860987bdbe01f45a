/* Simulated users of the partition layer, on the client's real state machines. */
#pragma once

#include "client/producer.h"
#include "client/reader.h"
#include "tests/sim/chronicle.h"

/* Appends to event stores and reads them, many calls at a time. */
struct event_user {
    struct actor actor;
    struct network network;
    struct chronicle *chronicle;
    struct control control;
    struct caller caller;
    unsigned number;
    uint64_t timeout, pause, calls_left;
    uint64_t versions[STORES][EVENT_TAGS]; /* Its guesses. */
    const struct operation *stored_with_key;
};

void event_user_init(struct event_user *user, struct chronicle *chronicle, unsigned number);
/* Makes this many more calls, over about this long. */
void event_user_go(struct event_user *user, uint64_t calls, uint64_t duration);
void event_user_free(struct event_user *user);

/* Follows every store's topic, and so knows of events before their appenders may. */
struct subscribing_user {
    struct actor actor;
    struct network network;
    struct chronicle *chronicle;
    struct reader readers[STORES];
};

void subscribing_user_init(struct subscribing_user *user, struct chronicle *chronicle);
void subscribing_user_free(struct subscribing_user *user);

struct tagged {
    uint64_t position;
    unsigned tag;
};

/* Appends tagged records and searches the tag index. It also splits, merges and moves partitions,
 * archives, and trims the whole log. */
struct tagging_user {
    struct actor actor;
    struct network network;
    struct world *world;
    struct control control;
    struct caller caller;
    struct producer producer;
    struct question question;
    struct call search;
    bool is_asking, is_searching, is_retired;
    uint64_t act_at, pause;
    VECTOR(struct tagged) stored;
    uint64_t trimmed;
    bool has_doubts; /* Some append's outcome is unknown. */
};

void tagging_user_init(struct tagging_user *user, struct world *world, uint64_t pause);
void tagging_user_free(struct tagging_user *user);
