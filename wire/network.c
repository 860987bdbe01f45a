#include "wire/network.h"

#include <stdarg.h>
#include <stdio.h>
#include <utlist.h>

#include "base/memory.h"
#include "wire/greeting.h"

#define SWEEP_PERIOD SECOND
#define SILENCE_MAX (5 * SECOND)
#define SUSPENDED_AFTER (50 * MILLISECOND)
#define HELLO_BYTES_MAX KIB
/* Roles pace what they send. Only a peer that asks and never reads can reach this. */
#define OUTBOX_BYTES_MAX (128 * MIB)

static void touch(struct connection *connection)
{
    if (!connection->touched)
        vector_push(&connection->network->touched, connection);
    connection->touched = true;
}

static struct connection *create(struct network *network)
{
    struct connection *connection = NEW(struct connection);
    connection->network = network;
    connection->peer = NO_NODE;
    connection->heard_at = connection->sent_at = network->clock.now;
    connection->silence_max = SILENCE_MAX;
    connection->layout_told = UINT64_MAX;
    DL_APPEND(network->connections, connection);
    network->connection_count++;
    touch(connection);
    return connection;
}

struct connection *network_accept(struct network *network)
{
    struct connection *connection = create(network);
    connection->is_accepted = true;
    size_t limit = network->connections_max ? network->connections_max : CONNECTIONS_MAX;
    if (network->connection_count > limit)
        connection_refuse(connection, ERROR_UNAVAILABLE,
                          "the node is at its limit of %zu connections", limit);
    return connection;
}

void connection_adopt(struct connection *connection, const struct handler *handler, void *owner)
{
    connection->handler = handler;
    connection->owner = owner;
}

static struct connection *introduce(struct network *network, uint32_t target, enum service service,
                                    const struct handler *handler, void *owner)
{
    struct connection *connection = create(network);
    connection->local = target != NO_NODE && target == network->self;
    connection_adopt(connection, handler, owner);
    greeting_send(connection, target, service);
    return connection;
}

struct connection *network_dial_address(struct network *network, const char *address,
                                        enum service service, const struct handler *handler,
                                        void *owner)
{
    struct connection *connection = introduce(network, NO_NODE, service, handler, owner);
    network->transport->dial(network->transport, connection, address);
    return connection;
}

struct connection *network_dial(struct network *network, uint32_t node, enum service service,
                                const struct handler *handler, void *owner)
{
    struct connection *near = introduce(network, node, service, handler, owner);
    if (!near->local) {
        network->transport->dial(network->transport, near,
                                 network->layout->nodes.items[node].address);
        return near;
    }
    struct connection *far = create(network);
    far->local = true;
    near->twin = far;
    far->twin = near;
    return near;
}

void connection_send_with(struct connection *connection, const struct message *message,
                          const struct slice *body, size_t part_count)
{
    if (connection->outbox.bytes > OUTBOX_BYTES_MAX)
        connection_lost(connection, "the peer does not read");
    if (connection->state != CONNECTION_OPEN)
        return;
    greeting_tell_layout(connection);
    outbox_put(&connection->outbox, message, body, part_count);
    connection->sent_at = connection->network->clock.now;
    touch(connection);
}

void connection_send(struct connection *connection, const struct message *message)
{
    connection_send_with(connection, message, NULL, 0);
}

void connection_close(struct connection *connection)
{
    if (connection->state == CONNECTION_ENDED)
        return;
    connection->state = CONNECTION_ENDED;
    touch(connection);
}

void connection_abandon(struct connection *connection)
{
    connection->handler = NULL;
    connection_close(connection);
}

void connection_fail(struct connection *connection, enum error_code code, const char *reason)
{
    if (!connection->reason.code)
        error_set(&connection->reason, code, "%s", reason);
    connection_close(connection);
}

void connection_lost(struct connection *connection, const char *reason)
{
    connection_fail(connection, ERROR_UNAVAILABLE, reason);
}

void connection_close_with(struct connection *connection, const struct message *message)
{
    connection_send(connection, message);
    if (connection->state == CONNECTION_OPEN)
        connection->state = CONNECTION_LINGERING;
}

void connection_refuse(struct connection *connection, enum error_code code, const char *format, ...)
{
    struct error *reason = &connection->reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason->message, sizeof reason->message, format, arguments);
    va_end(arguments);
    reason->code = code;
    connection_close_with(connection,
                          MESSAGE(MSG_FAILURE, .failure = {.code = code, .text = reason->message}));
}

void connection_refuse_unexpected(struct connection *connection)
{
    connection_refuse(connection, ERROR_INVALID, "unexpected or malformed message");
}

void connection_ask_for_echo(struct connection *connection)
{
    connection->awaits_echo = true;
    connection->asked_at = connection->network->clock.now;
    connection_send(connection, MESSAGE(MSG_PING, .ping.wants_echo = true));
}

static void on_ping(struct connection *connection, const struct msg_ping *ping)
{
    connection->layout_wanted = MAX(connection->layout_wanted, ping->layout);
    if (ping->wants_echo)
        connection_send(connection, MESSAGE(MSG_PING));
}

static bool deliver(struct connection *connection, const struct frame *frame)
{
    const struct message *message = &frame->message;
    connection->network->eventful |= message->type != MSG_PING;
    if (!connection->handler && message->type != MSG_HELLO)
        return false;
    if (!connection->handler)
        greeting_on_hello(connection, &message->hello);
    else if (message->type == MSG_LAYOUT)
        return greeting_on_layout(connection, message);
    else if (message->type == MSG_PING)
        on_ping(connection, &message->ping);
    else if (connection->peer == NO_NODE ||
             connection->peer < connection->network->layout->nodes.count)
        connection->handler->message(connection->owner, connection, message, frame->body);
    else
        return false;
    return true;
}

static bool has_room(const struct connection *connection)
{
    const struct handler *handler = connection->handler;
    return connection->layout_wanted <= connection->network->layout->version &&
           (!handler || !handler->has_room || handler->has_room(connection->owner));
}

static void dispatch(struct connection *connection)
{
    struct network *network = connection->network;
    struct inbox *inbox = &connection->inbox;
    while (connection->state == CONNECTION_OPEN) {
        if (inbox_at_new_frame(inbox) && !has_room(connection)) {
            connection->stalled = network->eventful = true;
            vector_push(&network->stalled, connection);
            return;
        }
        struct frame frame;
        struct error error;
        network->receiving_bytes -= inbox->large.size;
        enum inbox_result result = inbox_next(
            inbox, connection->handler ? FRAME_BYTES_MAX : HELLO_BYTES_MAX, &frame, &error);
        network->receiving_bytes += inbox->large.size;
        if (result == INBOX_MALFORMED)
            connection_refuse(connection, error.code, "%s", error.message);
        if (result != INBOX_FRAME)
            return;
        if (!deliver(connection, &frame))
            connection_refuse_unexpected(connection);
        frame_release(&frame);
    }
}

size_t connection_input(struct connection *connection, struct iovec iov[2])
{
    if (connection->state != CONNECTION_OPEN || connection->stalled)
        return 0;
    return inbox_space(&connection->inbox, iov);
}

static void note_life(struct connection *connection)
{
    connection->heard_at = connection->network->clock.now;
    connection->was_answered = true;
    if (connection->awaits_echo)
        connection->echo_time = connection->heard_at - connection->asked_at;
    connection->awaits_echo = false;
}

/* A request for an echo may be queued behind what we have yet to read. */
static void show_life(struct connection *connection)
{
    if (connection->is_accepted && connection->outbox.bytes == 0 &&
        clock_due(&connection->network->clock, connection->sent_at + HEARTBEAT_PERIOD))
        connection_send(connection, MESSAGE(MSG_PING));
}

void connection_received(struct connection *connection, size_t size)
{
    if (connection->state != CONNECTION_OPEN)
        return;
    if (size > 0)
        note_life(connection);
    connection->network->bytes_received += size;
    inbox_filled(&connection->inbox, size);
    dispatch(connection);
    if (connection->inbox.large.owner)
        show_life(connection);
    touch(connection);
}

void connection_sent(struct connection *connection, size_t size)
{
    outbox_consume(&connection->outbox, size);
    connection->network->bytes_sent += size;
    if (size > 0)
        connection->drained_at = connection->network->clock.now;
    connection->network->eventful = true;
    if (connection->outbox.bytes == 0)
        greeting_tell_layout(connection);
    if (connection->state != CONNECTION_ENDED)
        touch(connection);
}

void connection_free(struct connection *connection)
{
    inbox_free(&connection->inbox);
    outbox_free(&connection->outbox);
    free(connection);
}

static void pump_local(struct connection *from)
{
    struct iovec source, target[2];
    while (from->twin && outbox_peek(&from->outbox, &source, 1) &&
           connection_input(from->twin, target)) {
        size_t size = MIN(source.iov_len, target[0].iov_len);
        memcpy(target[0].iov_base, source.iov_base, size);
        connection_sent(from, size);
        connection_received(from->twin, size);
    }
}

static void forget(connection_vector *connections, const struct connection *connection)
{
    for (size_t i = 0; i < connections->count; i++)
        if (connections->items[i] == connection)
            vector_remove(connections, i);
}

static void retire(struct connection *connection)
{
    struct network *network = connection->network;
    DL_DELETE(network->connections, connection);
    network->connection_count--;
    network->receiving_bytes -= connection->inbox.large.size;
    if (connection->stalled)
        forget(&network->stalled, connection);
    if (connection->twin) {
        connection->twin->twin = NULL;
        connection_close(connection->twin);
    }
    if (connection->local)
        connection_free(connection);
    else
        network->transport->release(network->transport, connection);
}

static void attend(struct connection *connection)
{
    struct network *network = connection->network;
    const struct handler *handler = connection->handler;
    if (connection->state != CONNECTION_OPEN && handler) {
        connection->handler = NULL;
        network->eventful = true;
        if (handler->closed)
            handler->closed(connection->owner, connection);
    }
    if (connection->state == CONNECTION_LINGERING && connection->outbox.bytes == 0)
        connection->state = CONNECTION_ENDED;
    if (connection->state == CONNECTION_ENDED) {
        retire(connection);
        return;
    }
    connection->touched = false;
    if (connection->local)
        pump_local(connection);
    else
        network->transport->pump(network->transport, connection);
}

static void attend_all(struct network *network)
{
    while (network->touched.count > 0) {
        struct connection *connection = network->touched.items[0];
        vector_shift(&network->touched);
        attend(connection);
    }
}

/* One that stalls again goes to the back, so that senders take turns. */
static void resume_stalled(struct network *network)
{
    for (size_t at = 0, left = network->stalled.count; left > 0; left--) {
        struct connection *connection = network->stalled.items[at];
        if (connection->state != CONNECTION_OPEN || !has_room(connection)) {
            show_life(connection);
            at++;
            continue;
        }
        vector_remove(&network->stalled, at);
        connection->stalled = false;
        connection->heard_at = network->clock.now;
        connection_received(connection, 0);
        if (connection->twin)
            touch(connection->twin);
    }
}

static void sweep(struct network *network)
{
    uint64_t now = network->clock.now;
    struct connection *connection;
    DL_FOREACH (network->connections, connection) {
        if (connection->local)
            continue;
        bool is_listening = !connection->stalled || connection->state != CONNECTION_OPEN;
        /* One that is not being read from cannot be heard, but can still fail to read. */
        uint64_t alive_at = is_listening ? connection->heard_at
                            : connection->outbox.bytes > 0
                                ? MAX(connection->drained_at, connection->sent_at)
                                : now;
        if (now - alive_at > connection->silence_max)
            connection_lost(connection, "no answer");
        else if (connection->handler && now - connection->sent_at > SWEEP_PERIOD &&
                 connection->outbox.bytes == 0)
            connection_send(connection, MESSAGE(MSG_PING));
    }
}

void network_settle(struct network *network)
{
    struct clock *clock = &network->clock;
    if (clock->now > clock->wake && clock->now - clock->wake > SUSPENDED_AFTER)
        clock->resumed_at = clock->now;
    do {
        clock->wake = NEVER;
        if (clock_every(clock, &network->next_sweep, SWEEP_PERIOD))
            sweep(network);
        network->eventful = false;
        network->advance(network->owner);
        resume_stalled(network);
        attend_all(network);
    } while (network->eventful);
}

void network_close(struct network *network)
{
    struct connection *connection;
    DL_FOREACH (network->connections, connection)
        connection_close(connection);
    attend_all(network);
    vector_free(&network->touched);
    vector_free(&network->stalled);
}
