#include "client/socket_loop.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/system.h"
#include "wire/address.h"

enum { IOV_COUNT_MAX = 64, NOT_WATCHED = -1 };

struct tcp_socket {
    struct connection *connection;
    int fd;
    int slot; /* In `watched`. */
    bool is_full;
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
    struct tcp_socket *tcp = NEW(struct tcp_socket);
    *tcp = (struct tcp_socket){.connection = connection, .fd = -1, .slot = NOT_WATCHED};
    connection->socket = tcp;
    vector_push(&loop->sockets, tcp);
    socket_loop_ring(loop);

    struct error error;
    struct addrinfo *target = address_resolve(address, AI_NUMERICHOST, &error);
    if (!target) {
        connection_lost(connection, error.message);
        return;
    }
    int on = 1;
    tcp->fd = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (tcp->fd < 0 || setsockopt(tcp->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        (connect(tcp->fd, target->ai_addr, target->ai_addrlen) < 0 && errno != EINPROGRESS))
        connection_lost(connection, strerror(errno));
    freeaddrinfo(target);
}

static void pump(struct transport *transport, struct connection *connection)
{
    struct tcp_socket *tcp = connection->socket;
    struct iovec iov[IOV_COUNT_MAX];
    struct msghdr header = {.msg_iov = iov,
                            .msg_iovlen = outbox_peek(&connection->outbox, iov, LENGTH(iov))};
    if (tcp->is_full || header.msg_iovlen == 0)
        return;
    ssize_t sent = sendmsg(tcp->fd, &header, MSG_NOSIGNAL);
    if (sent >= 0) {
        connection_sent(connection, (size_t)sent);
    } else if (errno == EAGAIN) {
        tcp->is_full = true;
        socket_loop_ring(loop_of(transport));
    } else {
        connection_lost(connection, strerror(errno));
    }
}

static void release(struct transport *transport, struct connection *connection)
{
    struct socket_loop *loop = loop_of(transport);
    struct tcp_socket *tcp = connection->socket;
    for (size_t i = 0; i < loop->sockets.count; i++)
        if (loop->sockets.items[i] == tcp)
            vector_remove(&loop->sockets, i);
    if (tcp->fd >= 0) {
        /* Closing alone would leave it open in any child that was forked. */
        shutdown(tcp->fd, SHUT_RDWR);
        close(tcp->fd);
    }
    free(tcp);
    connection_free(connection);
}

static bool receive(struct tcp_socket *tcp)
{
    struct iovec iov[2];
    size_t count = connection_input(tcp->connection, iov);
    if (count == 0)
        return false;
    ssize_t size = readv(tcp->fd, iov, (int)count);
    if (size > 0)
        connection_received(tcp->connection, (size_t)size);
    else if (size == 0)
        connection_lost(tcp->connection, "the node closed the connection");
    else if (errno != EAGAIN)
        connection_lost(tcp->connection, strerror(errno));
    return size > 0;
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

static void watch(struct socket_loop *loop)
{
    loop->watched.count = 0;
    vector_push(&loop->watched, (struct pollfd){.fd = loop->doorbell, .events = POLLIN});
    vector_each (item, &loop->sockets) {
        struct tcp_socket *tcp = *item;
        short events =
            (short)((tcp->connection->stalled ? 0 : POLLIN) | (tcp->is_full ? POLLOUT : 0));
        tcp->slot = (int)loop->watched.count;
        vector_push(&loop->watched, (struct pollfd){.fd = events ? tcp->fd : -1, .events = events});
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
        struct tcp_socket *tcp = loop->sockets.items[i];
        int events = tcp->slot == NOT_WATCHED ? 0 : loop->watched.items[tcp->slot].revents;
        if (events & ~POLLOUT)
            has_received |= receive(tcp);
        if (events & ~POLLIN) {
            tcp->is_full = false;
            connection_sent(tcp->connection, 0);
        }
    }
    network_settle(&loop->network);
    return has_received;
}
