#include "client/socket_loop.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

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

void socket_loop_ring(struct socket_loop *loop)
{
    if (loop->sleeping_until)
        (void)eventfd_write(loop->doorbell, 1);
    loop->sleeping_until = 0;
}

static void dial(struct transport *transport, struct connection *connection, const char *address)
{
    struct socket_loop *loop = loop_of(transport);
    struct polled *polled = NEW(struct polled);
    *polled = (struct polled){tcp_dial(connection, address), NOT_WATCHED, 1};
    connection->socket = polled;
    vector_push(&loop->sockets, polled);
    socket_loop_ring(loop);
}

static void pump(struct transport *transport, struct connection *connection)
{
    struct tcp *tcp = &((struct polled *)connection->socket)->tcp;
    bool was_full = tcp->is_full;
    tcp_send(tcp);
    if (tcp->is_full && !was_full)
        socket_loop_ring(loop_of(transport));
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
                                 .transport = {dial, pump, release},
                                 .doorbell = -1};
    system_read_clock(&loop->network.clock);
}

bool socket_loop_share(struct socket_loop *loop, pthread_mutex_t *lock, struct error *error)
{
    loop->lock = lock;
    loop->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return loop->doorbell >= 0 ||
           FAIL(error, ERROR_UNAVAILABLE, "cannot create an eventfd: %s", strerror(errno));
}

void socket_loop_free(struct socket_loop *loop)
{
    network_close(&loop->network);
    vector_free(&loop->sockets);
    vector_free(&loop->watched);
    if (loop->doorbell >= 0)
        close(loop->doorbell);
}

void socket_loop_settle(struct socket_loop *loop)
{
    system_read_clock(&loop->network.clock);
    network_settle(&loop->network);
    if (loop->network.clock.wake < loop->sleeping_until)
        socket_loop_ring(loop);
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
    vector_push(&loop->watched, (struct pollfd){.fd = loop->doorbell, .events = POLLIN});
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
    loop->sleeping_until = MAX(deadline, 1);
    if (loop->lock)
        pthread_mutex_unlock(loop->lock);
    (void)ppoll(loop->watched.items, loop->watched.count, &timeout, NULL);
    if (loop->lock)
        pthread_mutex_lock(loop->lock);
    loop->sleeping_until = 0;
}

bool socket_loop_turn(struct socket_loop *loop, uint64_t deadline)
{
    watch(loop);
    sleep_until(loop, MIN(deadline, loop->network.clock.wake));
    eventfd_t rings;
    if (loop->watched.items[0].revents)
        (void)eventfd_read(loop->doorbell, &rings);

    system_read_clock(&loop->network.clock);
    bool has_received = false;
    /* A handler may dial, which adds a socket. None goes before the network is settled. */
    for (size_t i = 0; i < loop->sockets.count; i++) {
        struct polled *polled = loop->sockets.items[i];
        /* Whatever has come below the low-water mark shows that a slow link is alive. */
        short events = polled->slot == NOT_WATCHED ? 0 : loop->watched.items[polled->slot].revents;
        has_received |=
            tcp_on_ready(&polled->tcp, (uint16_t)events | (polled->low_water > 1 ? POLLIN : 0));
    }
    network_settle(&loop->network);
    return has_received;
}
