/* A connection that is dialled again when it ends: to one node, or to each of several in turn.
 * It follows redirects, which is how everyone finds the ordering leader. */
#pragma once

#include "base/memory.h"
#include "wire/network.h"

struct link {
    struct network *network;
    enum service service;
    const struct handler *handler;
    void *owner;
    uint32_t targets[COPIES_MAX > VOTERS_MAX ? COPIES_MAX : VOTERS_MAX];
    size_t target_count, turn;
    struct connection *connection; /* NULL between attempts. */
    uint64_t dialled_at, retry_at, backoff;
    struct error last_error; /* Why an attempt last failed, for messages. */
};

void link_init(struct link *link, struct network *network, enum service service,
               const struct handler *handler, void *owner, const uint32_t *targets,
               size_t target_count);

/* Dials if it is time. True if there is a new connection, which needs its opening messages. */
bool link_advance(struct link *link);

/* Makes this node the next to be tried, if it is a target. */
void link_prefer(struct link *link, uint32_t node);

/* The target is known to be up: dial without waiting. */
void link_hurry(struct link *link);

/* The node that is connected, or that will be tried next. */
uint32_t link_target(const struct link *link);

/* Can it take bulk data without its queue passing `backlog_max`? */
bool link_has_room(const struct link *link, size_t backlog_max);

/* These do nothing between attempts. */
void link_send(struct link *link, const struct message *message);
void link_send_with(struct link *link, const struct message *message, const struct slice *body,
                    size_t part_count);
void link_close(struct link *link);
