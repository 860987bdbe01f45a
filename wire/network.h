/* A process's connections, without I/O. Roles send and receive messages here, and a transport
 * (sockets or the simulator) moves the bytes.
 *
 * - A connection is FIFO, and may end at any time. Messages sent to one that has ended are dropped.
 * - A handler's `closed` is called exactly once, and never from inside a call that a role made.
 * - Each end pings when it has nothing to say, and gives up on a peer that stays silent.
 * - A node's layout goes ahead of its messages. So whoever handles a message knows every node and
 *   shard that its sender did: a reader hears of a shard before any watermark that assumes it. */
#pragma once

#include "base/clock.h"
#include "base/random.h"
#include "wire/frame.h"
#include "wire/layout.h"

/* Failure detection. A mistake is safe: it costs an election, a seal or a new session. */
#define HEARTBEAT_PERIOD (100 * MILLISECOND)
#define SUSPECT_AFTER (300 * MILLISECOND)

/* What a connection is for. Each has its own, so bulk data never delays a vote. */
enum service {
    SERVICE_INFO,
    SERVICE_PAXOS,
    SERVICE_PULSE,
    SERVICE_CATALOGUE,
    SERVICE_ROOT_AGGREGATOR,
    SERVICE_AGGREGATOR,
    SERVICE_REPLICATION,
    SERVICE_SESSION,
    SERVICE_READ,
    SERVICE_UPLOAD,
    SERVICE_PIECES,
    SERVICE_CALLS,
};

struct connection;

struct handler {
    /* The message and a borrowed body last only for the call. */
    void (*message)(void *owner, struct connection *connection, const struct message *message,
                    struct slice body);
    /* Optional. The connection must not be used afterwards. */
    void (*closed)(void *owner, struct connection *connection);
    /* Optional back-pressure: while it is false, the next frame is left in the socket. */
    bool (*has_room)(void *owner);
};

struct transport {
    void (*dial)(struct transport *transport, struct connection *connection, const char *address);
    /* There may be bytes to send, or room to receive again. */
    void (*pump)(struct transport *transport, struct connection *connection);
    /* Close the socket, and call connection_free once no I/O uses its buffers. */
    void (*release)(struct transport *transport, struct connection *connection);
};

enum connection_state {
    CONNECTION_OPEN,
    CONNECTION_LINGERING, /* Refused: it stays only to send the reason. */
    CONNECTION_ENDED,
};

struct connection {
    struct network *network;
    const struct handler *handler; /* NULL before the hello, and after `closed`. */
    void *owner;
    uint32_t peer; /* The node that dialled, if a node did. */
    enum connection_state state;
    struct error reason; /* Why it ended, if that is known. */
    struct inbox inbox;
    struct outbox outbox;
    uint64_t heard_at, sent_at;
    uint64_t drained_at;  /* When the transport last took bytes from the outbox. */
    uint64_t silence_max; /* Its owner may raise this. */
    bool stalled, touched;
    bool is_accepted, was_answered, awaits_echo;
    uint64_t asked_at, echo_time;
    uint64_t layout_told;   /* The peer knows that we have this version. */
    uint64_t layout_wanted; /* Its next message waits until we have this one. */

    bool local;              /* Both ends are in this process, and no transport is involved. */
    struct connection *twin; /* The other end of a local one. */
    void *socket;            /* The transport's. */
    struct connection *prev, *next;
};

typedef VECTOR(struct connection *) connection_vector;

/* Set the fields down to `owner`, and zero the rest. */
struct network {
    struct clock clock;
    struct random random;
    struct transport *transport;
    struct layout *layout;  /* Replaced in place whenever a newer one is heard of. */
    uint32_t self;          /* NO_NODE in a client. */
    size_t connections_max; /* 0 for CONNECTIONS_MAX. */
    /* Must adopt or refuse a connection that has said hello. */
    void (*accept)(void *owner, struct connection *connection, enum service service);
    /* Lets the roles act on what has happened, and on the time. */
    void (*advance)(void *owner);
    /* Optional. Called when the layout or `leader` has changed, before any further message. */
    void (*reconfigure)(void *owner);
    void *owner;

    uint32_t leader; /* In a node: the ordering leader that it last reached, or NO_NODE. */
    struct connection *connections;
    size_t connection_count;
    connection_vector touched, stalled;
    size_t receiving_bytes; /* Set aside for large frames that have not fully arrived. */
    uint64_t bytes_sent, bytes_received;
    uint64_t next_sweep, scout_at;
    bool eventful;
};

/* For roles. A new connection can be sent to at once. */
struct connection *network_dial(struct network *network, uint32_t node, enum service service,
                                const struct handler *handler, void *owner);
struct connection *network_dial_address(struct network *network, const char *address,
                                        enum service service, const struct handler *handler,
                                        void *owner);
void connection_adopt(struct connection *connection, const struct handler *handler, void *owner);
void connection_send(struct connection *connection, const struct message *message);
void connection_send_with(struct connection *connection, const struct message *message,
                          const struct slice *body, size_t part_count);
void connection_close(struct connection *connection);
/* Closes it, and keeps the first reason for `closed` to see. The peer is not told. */
void connection_fail(struct connection *connection, enum error_code code, const char *reason);
/* Closes it without a call to `closed`, for an owner that is going away. */
void connection_abandon(struct connection *connection);
/* Sends a last message, then closes. */
void connection_close_with(struct connection *connection, const struct message *message);
__attribute__((format(printf, 3, 4))) void
connection_refuse(struct connection *connection, enum error_code code, const char *format, ...);
void connection_refuse_unexpected(struct connection *connection);

/* Anything that arrives will do as the answer. */
void connection_ask_for_echo(struct connection *connection);

/* Takes a copy of a committed layout, if it is newer, and passes it on. */
void network_learn_layout(struct network *network, const struct layout *layout);

/* For a role that has just made more work for itself, or for one that is advanced before it. */
static inline void network_advance_again(struct network *network)
{
    network->eventful = true;
}

/* For transports, which call network_settle after each batch of events. */
struct connection *network_accept(struct network *network);
/* Where to receive, or 0 while the connection takes nothing. */
size_t connection_input(struct connection *connection, struct iovec iov[2]);
void connection_received(struct connection *connection, size_t size);
void connection_sent(struct connection *connection, size_t size);
void connection_lost(struct connection *connection, const char *reason);
void connection_free(struct connection *connection);

/* Advances the roles and pumps the connections until nothing more can happen at this instant.
 * Afterwards clock.wake says when to call it again. */
void network_settle(struct network *network);

/* Ends every connection and calls their `closed`. Do this before destroying the roles. */
void network_close(struct network *network);
