#include "client/socket_loop.h"

#include <sys/socket.h>

#include "base/limits.h"
#include "base/memory.h"
#include "runtime/system.h"
#include "runtime/tcp.h"

#define WAKE_BYTES_MAX MIB

enum { NOT_WATCHED = -1 };

struct polled {
    struct tcp tcp;
    int slot; /* In `watched`. */
    int low_water;
};

static struct socket_loop *loop_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct socket_loop, transport);
}

static void dial(struct transport *transport, struct connection *connection, const char *address)
{
    struct socket_loop *loop = loop_of(transport);
    struct polled *polled = NEW(struct polled);
    *polled = (struct polled){tcp_dial(connection, address), NOT_WATCHED, 1};
    connection->socket = polled;
    vector_push(&loop->sockets, polled);
}

static void pump(struct transport *transport, struct connection *connection)
{
    (void)transport;
    tcp_send(&((struct polled *)connection->socket)->tcp);
}

static void release(struct transport *transport, struct connection *connection)
{
    struct socket_loop *loop = loop_of(transport);
    struct polled *polled = connection->socket;
    for (size_t i = 0; i < loop->sockets.count; i++)
        if (loop->sockets.items[i] == polled)
            vector_remove(&loop->sockets, i);
    tcp_close(&polled->tcp);
    free(polled);
}

void socket_loop_init(struct socket_loop *loop, struct layout *layout, void (*advance)(void *owner),
                      void *owner)
{
    *loop = (struct socket_loop){.network = {.random = {system_random()},
                                             .transport = &loop->transport,
                                             .layout = layout,
                                             .self = NO_NODE,
                                             .advance = advance,
                                             .owner = owner},
                                 .transport = {dial, pump, release}};
    system_read_clock(&loop->network.clock);
}

void socket_loop_free(struct socket_loop *loop)
{
    network_close(&loop->network);
    vector_free(&loop->sockets);
    vector_free(&loop->watched);
}

void socket_loop_settle(struct socket_loop *loop)
{
    system_read_clock(&loop->network.clock);
    network_settle(&loop->network);
}

/* Waking us for each packet of a large frame would cost its sender as much as sending it. */
static void set_low_water(struct polled *polled)
{
    const struct inbox *inbox = &polled->tcp.connection->inbox;
    int wanted = (int)MAX(MIN(inbox->large.size - inbox->large_filled, WAKE_BYTES_MAX), 1);
    if (wanted != polled->low_water &&
        setsockopt(polled->tcp.fd, SOL_SOCKET, SO_RCVLOWAT, &wanted, sizeof wanted) == 0)
        polled->low_water = wanted;
}

static void watch(struct socket_loop *loop)
{
    loop->watched.count = 0;

    vector_each (item, &loop->sockets) {
        struct polled *polled = *item;
        set_low_water(polled);
        short events = tcp_wanted(&polled->tcp);
        polled->slot = (int)loop->watched.count;
        vector_push(&loop->watched,
                    (struct pollfd){.fd = events ? polled->tcp.fd : -1, .events = events});
    }
}

static void sleep_until(struct socket_loop *loop, uint64_t deadline)
{
    uint64_t now = system_now();
    struct timespec timeout = to_timespec(deadline > now ? deadline - now : 0);
    (void)ppoll(loop->watched.items, loop->watched.count, &timeout, NULL);
}

bool socket_loop_turn(struct socket_loop *loop, uint64_t deadline)
{
    watch(loop);
    sleep_until(loop, MIN(deadline, loop->network.clock.wake));

    system_read_clock(&loop->network.clock);
    bool has_received = false;
    /* A handler may dial, which adds a socket. None goes before the network is settled. */
    for (size_t i = 0; i < loop->sockets.count; i++) {
        struct polled *polled = loop->sockets.items[i];
        /* Whatever has come below the low-water mark shows that a slow link is alive. */
        int events = polled->slot == NOT_WATCHED ? 0 : loop->watched.items[polled->slot].revents;
        has_received |=
            tcp_on_ready(&polled->tcp, (uint16_t)events | (polled->low_water > 1 ? POLLIN : 0));
    }
    network_settle(&loop->network);
    return has_received;
}
