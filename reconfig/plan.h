/* The three policies, repair and draining, as one function: from the layout and what the leader
 * has seen, the most urgent change. It remembers nothing, so a new leader carries on unaided. */
#pragma once

#include "wire/layout.h"

struct observation {
    enum health health;
    bool is_overdue;  /* Down for longer than the repair delay. */
    bool is_bypassed; /* An aggregator that a child has lately failed to reach. */
    const char *address;
    SPAN(uint32_t) unreachable;
};

struct plan {
    struct msg_change change; /* Its servers are those below. */
    uint32_t servers[COPIES_MAX];
};

/* `seen` has an observation for each node. False if there is nothing to do, or no server to spare.
 */
bool plan_next(const struct layout *layout, const struct observation *seen, struct plan *plan);
