/* A client's questions to the ordering leader. Each is safe to repeat, so it is simply asked again
 * of whoever leads next. */
#pragma once

#include "wire/link.h"

/* The caller owns it, and leaves it alone until it is done. */
struct question {
    struct message message; /* MSG_TAIL or MSG_TRIM. */
    uint64_t timeout;

    bool done;
    struct msg_answer answer;
    struct error error; /* Its code is set if there is no answer. */

    uint64_t began_at;
    bool is_asked, was_ever_asked;
};

struct control {
    struct link link;
    VECTOR(struct question *) questions;
    uint64_t asked_at; /* NEVER while no answer is awaited. */
};

void control_init(struct control *control, struct network *network, uint32_t likely_leader);
void control_ask(struct control *control, struct question *question);
void control_advance(struct control *control);
void control_free(struct control *control);
