/* One member of a named consumer. It stands by until the consumer's claim is free or idle, takes
 * it, learns the position, and then keeps showing the leader that it is alive.
 *
 * The timeout only says when to try. The claim's epoch decides whose commits count. */
#pragma once

#include "client/control.h"
#include "wire/names.h"

enum consumer_state {
    CONSUMER_STARTING,
    CONSUMER_STANDING_BY,
    CONSUMER_ACTIVE,
    CONSUMER_ENDED, /* Deposed, or refused. `error` says which. */
};

struct consumer {
    struct control *control;
    struct msg_bookmark join;
    uint64_t timeout;
    enum consumer_state state;
    struct error error;
    uint64_t epoch;           /* 0 until it has the claim. */
    struct msg_answer joined; /* Where to read from, and the tail as it was then. */

    struct claim_name claim;
    const char *claim_name;
    struct claim_change change;
    struct question question;
    bool is_asking;
    uint64_t ask_at;
};

/* Borrows the strings in `join`. The timeout applies until it is active. */
void consumer_start(struct consumer *consumer, struct control *control, struct msg_bookmark join,
                    uint64_t timeout);
/* Call before control_advance. */
void consumer_advance(struct consumer *consumer);
void consumer_stop(struct consumer *consumer);

/* Commands for the owner to ask. They borrow from the consumer, and the second needs it stopped. */
struct message consumer_commit(const struct consumer *consumer, uint64_t position);
struct message consumer_resignation(struct consumer *consumer);
