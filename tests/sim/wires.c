#include "tests/sim/wires.h"

#include "base/checksum.h"

/* One end of a connection. Ends stay allocated for the whole run, as events may still name them. */
struct wire {
    struct world *world;
    struct actor *actor;
    struct connection *connection; /* NULL before it is accepted, and once it is released. */
    struct wire *other;
    byte_vector incoming;
    size_t arrived;    /* How much of that can be read. */
    uint64_t quiet_at; /* When the last thing sent to this end arrives. */
    bool is_deaf, has_ended, is_blocked, is_for_reading;
    struct inbox spy; /* Sees the messages sent from this end, for the trace and the milestones. */
};

static void observe(struct wire *from, const struct message *message)
{
#define MESSAGE_NAME(type, table, fields, member) [type] = #table,
    static const char *const names[] = {MESSAGE_TYPES(MESSAGE_NAME)};
    struct world *world = from->world;
    const struct network *receiver = from->other->actor->network;
    world_trace(world, "    %d -> %d %s", (int)from->actor->network->self,
                receiver ? (int)receiver->self : -2, names[message->type]);
    if (message->type == MSG_SNAPSHOT)
        world->milestones[message->snapshot.ballot ? SAW_SNAPSHOT_SENT : SAW_LESSON_SENT]++;
    if (message->type == MSG_PROMISE)
        from->actor->promised = MAX(from->actor->promised, message->promise.ballot);
    world->milestones[SAW_OPEN] += message->type == MSG_OPEN;
    world->milestones[SAW_COPY_WHOLE] +=
        message->type == MSG_CHANGE && message->change.kind == CHANGE_HAS_WHOLE;
    world->milestones[SAW_RESOLVED] +=
        message->type == MSG_RESOLVED && message->resolved.receipts.count > 0;
    world->milestones[SAW_RELAYED] += message->type == MSG_SESSION_CLOSED;
    world->milestones[SAW_SENT_TO_EXTENTS] +=
        message->type == MSG_FAILURE && message->failure.code == ERROR_ARCHIVED;
    world->milestones[SAW_REDIRECTED] += message->type == MSG_REDIRECT && from->is_for_reading;
    from->other->is_for_reading |= message->type == MSG_SUBSCRIBE;
    if (message->type == MSG_TASK_END) {
        world->milestones[SAW_TASK_ABANDONED] += message->task_end.extent.count == 0;
        world->milestones[SAW_OUTCOME_REPEATED] += message->task_end.task == from->actor->last_task;
        from->actor->last_task = message->task_end.task;
    }
    world->milestones[SAW_FETCHED] += message->type == MSG_FETCHED;
}

static void spy_on(struct wire *from, const uint8_t *data, size_t size)
{
    struct world *world = from->world;
    world->digest = checksum(checksum(world->digest, &world->now, sizeof world->now), data, size);
    while (size > 0) {
        struct iovec space[2];
        inbox_space(&from->spy, space);
        size_t piece = MIN(size, space[0].iov_len);
        memcpy(space[0].iov_base, data, piece);
        inbox_filled(&from->spy, piece);
        data += piece;
        size -= piece;
        struct frame frame;
        struct error error;
        for (; inbox_next(&from->spy, FRAME_BYTES_MAX, &frame, &error) == INBOX_FRAME;
             frame_release(&frame))
            observe(from, &frame.message);
    }
}

static void on_ready(void *subject, uint64_t size);

static void send_to(struct wire *wire, void (*happen)(void *subject, uint64_t detail),
                    uint64_t detail)
{
    struct world *world = wire->world;
    wire->quiet_at = MAX(wire->quiet_at, world->now + world_delay(world, world->latency));
    wire->quiet_at =
        MAX(wire->quiet_at, world->blocked_until[wire->other->actor->number][wire->actor->number]);
    world_schedule(world, wire->quiet_at - world->now, happen, wire, detail);
}

static void receive(struct wire *wire)
{
    struct iovec space[2];
    while (wire->arrived > 0 && connection_input(wire->connection, space)) {
        size_t size = MIN(wire->arrived, space[0].iov_len);
        if (world_one_in(wire->world, 8))
            size = 1 + world_below(wire->world, size);
        memcpy(space[0].iov_base, wire->incoming.items, size);
        wire->incoming.items += size;
        wire->incoming.count -= size;
        wire->arrived -= size;
        connection_received(wire->connection, size);
        if (wire->other->is_blocked)
            send_to(wire->other, on_ready, 0);
        wire->other->is_blocked = false;
    }
    if (wire->has_ended && wire->arrived == 0)
        connection_lost(wire->connection, "closed");
}

static void on_ready(void *subject, uint64_t size)
{
    struct wire *wire = subject;
    if (actor_defers(wire->actor, on_ready, wire, size) || wire->is_deaf)
        return;
    wire->arrived += size;
    if (!wire->connection)
        return;
    actor_enter(wire->actor);
    receive(wire);
    connection_sent(wire->connection, 0);
    actor_leave(wire->actor);
}

static void on_end(void *subject, uint64_t unused)
{
    struct wire *wire = subject;
    if (actor_defers(wire->actor, on_end, wire, unused))
        return;
    wire->has_ended = true;
    on_ready(subject, 0);
}

static void on_reset(void *subject, uint64_t unused)
{
    struct wire *wire = subject;
    wire->is_deaf = true;
    if (actor_defers(wire->actor, on_reset, wire, unused) || !wire->connection)
        return;
    actor_enter(wire->actor);
    connection_lost(wire->connection, "reset");
    actor_leave(wire->actor);
}

static void on_dialled(void *subject, uint64_t unused)
{
    struct wire *wire = subject;
    struct actor *actor = wire->actor;
    if (actor_defers(actor, on_dialled, wire, unused))
        return;
    if (!actor->network) {
        if (actor->has_power)
            send_to(wire->other, on_end, 0);
        return;
    }
    actor_enter(actor);
    wire->connection = network_accept(actor->network);
    wire->connection->socket = wire;
    actor_leave(actor);
}

static struct wire *add_wire(struct actor *actor)
{
    struct wire *wire = NEW(struct wire);
    wire->world = actor->world;
    wire->actor = actor;
    vector_push(&actor->world->wires, wire);
    return wire;
}

static void dial(struct transport *transport, struct connection *connection, const char *address)
{
    struct actor *actor = CONTAINER_OF(transport, struct actor, transport);
    struct wire *near = add_wire(actor);
    struct wire *far = add_wire(actor->world->listeners.items[strtoul(address, NULL, 10)]);

    near->other = far;
    far->other = near;
    near->connection = connection;
    connection->socket = near;
    send_to(far, on_dialled, 0);
}

static void pump(struct transport *transport, struct connection *connection)
{
    (void)transport;
    struct wire *wire = connection->socket, *other = wire->other;
    struct iovec piece;
    if (wire->arrived > 0 && !connection->stalled && connection->state == CONNECTION_OPEN &&
        !wire->is_deaf)
        world_schedule(wire->world, 1, on_ready, wire, 0);
    if (!outbox_peek(&connection->outbox, &piece, 1))
        return;
    wire->is_blocked = other->incoming.count >= wire->world->socket_bytes;
    if (wire->is_blocked)
        return;
    size_t size = MIN(piece.iov_len, wire->world->socket_bytes);
    spy_on(wire, piece.iov_base, size);
    vector_append(&other->incoming, piece.iov_base, size);
    send_to(other, on_ready, size);
    connection_sent(connection, size);
}

static void release(struct transport *transport, struct connection *connection)
{
    (void)transport;
    struct wire *wire = connection->socket;
    if (wire->actor->has_power)
        send_to(wire->other, on_end, 0);
    wire->connection = NULL;
    vector_free(&wire->incoming);
    inbox_free(&wire->spy);
    connection_free(connection);
}

struct transport wires_transport(void)
{
    return (struct transport){dial, pump, release};
}

static struct wire *choose_wire(struct world *world)
{
    struct wire *chosen = NULL;
    uint64_t seen = 0;
    vector_each (wire, &world->wires) {
        /* Clients have few of the connections, and most of the promises. */
        uint64_t weight = !(*wire)->connection                       ? 0
                          : (*wire)->actor->network->self == NO_NODE ? 5
                                                                     : 1;
        seen += weight;
        if (weight > 0 && world_below(world, seen) < weight)
            chosen = *wire;
    }
    return chosen && world_one_in(world, 2) ? chosen->other : chosen;
}

void wires_break_one(struct world *world, enum wire_fault fault)
{
    struct wire *wire = choose_wire(world);
    if (!wire)
        return;
    world_trace(world, "a connection %s",
                fault == WIRE_RESET   ? "is reset"
                : fault == WIRE_STALL ? "stalls"
                                      : "goes silent");
    if (fault == WIRE_RESET) {
        world->milestones[SAW_RESET]++;
        world_schedule(world, 0, on_reset, wire, 0);
        world_schedule(world, world_delay(world, 20 * world->latency), on_reset, wire->other, 0);
    } else if (fault == WIRE_BLACK_HOLE) {
        world->milestones[SAW_BLACK_HOLE]++;
        wire->is_deaf = true;
        wire->other->is_deaf |= world_one_in(world, 2);
    } else {
        world->milestones[SAW_STALL]++;
        wire->quiet_at = MAX(wire->quiet_at, world->now + world_below(world, 4 * SECOND));
    }
}

void wires_free(struct world *world)
{
    vector_each (wire, &world->wires) {
        vector_free(&(*wire)->incoming);
        free(*wire);
    }
    vector_free(&world->wires);
}
