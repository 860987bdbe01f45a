/* A client's calls to the partition servers, routed by its copy of the Partition Map.
 *
 * - A call that may have been lost is sent again, to whoever has its name by then. The table's
 *   receipts make a command take effect once.
 * - Calls go out in the order made. So when a connection ends or one of its calls is to go
 *   elsewhere, all that are on it are sent again. */
#pragma once

#include "client/control.h"

/* Its maker owns it, sets the fields down to `done`, and leaves it alone until that is called. */
struct call {
    struct msg_call message; /* The kind, table, name, key and digest. It borrows the strings. */
    uint32_t node;           /* For CALL_REPORT. */
    struct slice body;       /* The call takes this over. */
    uint64_t timeout;
    void (*done)(struct call *call);

    enum error_code code;
    struct slice answer; /* With a code, the reason. */

    size_t weight;
    uint64_t began_at;
    bool has_slot;
    struct channel *channel; /* That it is on its way through. */
};

typedef VECTOR(struct call *) call_vector;

struct channel {
    struct caller *caller;
    struct link link;
    size_t calls;
};

struct caller {
    struct control *control;
    struct network *network;
    uint64_t id, last_sequence;
    call_vector unsent; /* By sequence. */
    call_vector slots;  /* NULL where free. */
    u32_vector free_slots;
    VECTOR(struct channel *) channels;
    uint64_t layout_version, expire_at;

    struct question question; /* Its answer brings a fresh map. */
    bool is_asking, has_slow_call;
    uint64_t ask_at;

    call_vector finished; /* For the owner to take, and to call `done` of. */
    size_t weight;        /* Of all that were started. The owner subtracts what it completes. */
};

void caller_init(struct caller *caller, struct control *control);
void caller_start(struct caller *caller, struct call *call);
/* Ends it now as if it had timed out, unless it has ended. */
void caller_give_up(struct caller *caller, struct call *call);
/* Call before control_advance. */
void caller_advance(struct caller *caller);
void caller_free(struct caller *caller);

/* Sets the error to how a call ended. False if it failed. */
bool call_succeeded(const struct call *call, struct error *error);
void call_release(struct call *call);
