/* A task as its worker sees it: sending the pieces to their holders, and telling the catalogue.
 *
 * A task is tried once. One from before a restart is abandoned, as a second try could replace the
 * files that the first is just committing. The worker never cleans up: it repeats its outcome until
 * the task has left the catalogue, and each holder then keeps what the catalogue names. */
#pragma once

#include "extent_server/server.h"

struct upload {
    struct duty *duty;
    struct connection *connection;
    bool is_stored;
};

struct duty {
    struct extent_server *server;
    struct task task;
    enum { DUTY_WORKING, DUTY_SEALING, DUTY_REPORTING } step;
    uint64_t progress_at; /* The worker may move this too. */

    struct upload uploads[PIECES_MAX];
    struct extent_facts outcome;
    struct error failure;
    uint64_t send_at, tell_at;
};

/* This node's next task of that kind, or NULL. */
const struct task *duty_find(const struct extent_server *server, enum task_kind kind);

void duty_begin(struct duty *duty, struct extent_server *server, const struct task *task);

/* False once the task has left the catalogue. */
bool duty_advance(struct duty *duty);

/* Have the holders room for more, and does the rate of repair allow it? */
bool duty_can_send(struct duty *duty);

/* `pages` is by piece, and needs only those that the task writes. */
void duty_send(struct duty *duty, const struct slice *pages);

/* All is sent. The outcome has the pieces' digests and, for a new extent, all its facts. */
void duty_seal(struct duty *duty, const struct extent_facts *outcome);
void duty_fail(struct duty *duty, const char *cause);
void duty_end(struct duty *duty);
