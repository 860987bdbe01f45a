/* A client's questions to the ordering leader. Each is safe to repeat, or is given a request id to
 * make it so, so it is simply asked again of whoever leads next. */
#pragma once

#include "wire/link.h"

/* The caller owns it, and leaves it alone until it is done. */
struct question {
    struct message message;
    uint64_t timeout;

    bool done;
    struct msg_answer answer;
    byte_vector
        listing; /* An encoded Registry or Archive, if that was asked for. The caller frees it. */
    struct error error; /* Its code is set if there is no answer. */

    uint64_t began_at;
    bool is_asked, was_ever_asked;
};

struct control {
    struct link link;
    VECTOR(struct question *) questions;
    bool has_finished; /* Set when a question is done, for the owner to clear. */
    uint64_t asked_at; /* NEVER while no answer is awaited. */
};

void control_init(struct control *control, struct network *network, uint32_t likely_leader);
void control_ask(struct control *control, struct question *question);
/* Its answer, if one is on its way, is dropped. */
void control_withdraw(struct control *control, const struct question *question);
void control_advance(struct control *control);
void control_free(struct control *control);
