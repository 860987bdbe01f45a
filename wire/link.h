/* A connection that is dialled again when it ends: to one node, or to each of several in turn.
 * It follows redirects, which is how everyone finds the ordering leader. */
#pragma once

#include "base/memory.h"
#include "wire/network.h"

/* A peer that has been quiet for this long is asked for an echo. With the wait for that, it makes
 * the SUSPECT_AFTER of wire/network.h. */
#define QUIET_BRIEFLY (HEARTBEAT_PERIOD + 10 * MILLISECOND)

/* Whom it dials. The candidates are looked up in the layout at each attempt. */
enum link_kind { LINK_TO_NODE, LINK_TO_VOTERS, LINK_TO_SHARD, LINK_TO_STORAGE };

struct link {
    struct network *network;
    enum service service;
    const struct handler *handler;
    void *owner;
    enum link_kind kind;
    uint32_t shard;
    uint32_t target; /* Connected, or to be tried next. A link to NO_NODE stays idle. */

    struct connection *connection; /* NULL between attempts. */
    bool target_was_down;          /* When it was dialled, according to the layout. */
    uint64_t dialled_at, retry_at, backoff;
    uint64_t failing_since;  /* The first loss since link_hurry, or NEVER. */
    uint64_t heard_at;       /* On an earlier connection, or when the target was chosen. */
    unsigned silences;       /* Attempts in a row that heard nothing. Each doubles the patience. */
    struct error last_error; /* Why an attempt last failed, for messages. */
};

/* `subject` is the node or the shard. */
void link_init(struct link *link, struct network *network, enum service service,
               const struct handler *handler, void *owner, enum link_kind kind, uint32_t subject);

/* Dials if it is time. True if there is a new connection, which needs its opening messages. */
bool link_advance(struct link *link);
/* Call at each advance for as long as the peer is needed. Ends a connection on which nothing is
 * heard for `quiet` and a little more, or whose node the layout has since declared down. */
void link_watch(struct link *link, uint64_t quiet);
/* For a link to one node that is always watched: has no attempt been answered for a while? */
bool link_is_broken(struct link *link);

/* Leaves any other node, and dials this one without waiting. */
void link_point_at(struct link *link, uint32_t node);
/* The target is known to be up, or has just been of use: forget past failures. */
void link_hurry(struct link *link);

/* Can it take bulk data without its queue passing `backlog_max`? */
bool link_has_room(const struct link *link, size_t backlog_max);

/* These do nothing between attempts. */
void link_send(struct link *link, const struct message *message);
void link_send_with(struct link *link, const struct message *message, const struct slice *body,
                    size_t part_count);
void link_close(struct link *link);
/* Closes it and calls the handler's `closed` now, so that the link can be freed. */
void link_end(struct link *link);
