#include "runtime/tcp.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/macros.h"
#include "wire/address.h"

#define TURN_BYTES_MAX (256 * KIB)

enum { IOV_COUNT_MAX = 64 };

static bool switch_on(int fd, int level, int option)
{
    int on = 1;
    return setsockopt(fd, level, option, &on, sizeof on) == 0;
}

/* Loopback has no path to pace for, and BBR's timers there take a quarter of the throughput. */
static void forgo_pacing(int fd, const struct addrinfo *address)
{
    if (address_is_loopback(address))
        (void)setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
}

/* Accepted sockets inherit the listener's options. */
static bool open_socket(const struct addrinfo *address, int *fd)
{
    *fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd < 0)
        return false;
    forgo_pacing(*fd, address);
    return switch_on(*fd, IPPROTO_TCP, TCP_NODELAY);
}

struct tcp tcp_dial(struct connection *connection, const char *address)
{
    struct tcp tcp = {.connection = connection, .fd = -1};
    struct error error;
    struct addrinfo *target = address_resolve(address, AI_NUMERICHOST, &error);
    if (!target) {
        connection_lost(connection, error.message);
        return tcp;
    }
    if (!open_socket(target, &tcp.fd) ||
        (connect(tcp.fd, target->ai_addr, target->ai_addrlen) < 0 && errno != EINPROGRESS))
        connection_lost(connection, strerror(errno));
    freeaddrinfo(target);
    return tcp;
}

int tcp_listen(const char *address, struct error *error)
{
    struct addrinfo *own = address_resolve(address, AI_NUMERICHOST, error);
    if (!own)
        return -1;
    int fd;
    if (!open_socket(own, &fd) || !switch_on(fd, SOL_SOCKET, SO_REUSEADDR) ||
        bind(fd, own->ai_addr, own->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        error_set(error, ERROR_UNAVAILABLE, "cannot listen on %s: %s", address, strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(own);
    return fd;
}

short tcp_wanted(const struct tcp *tcp)
{
    const struct connection *connection = tcp->connection;
    bool listens = connection->state == CONNECTION_OPEN && !connection->stalled;
    return (short)((listens ? POLLIN : 0) | (tcp->is_full ? POLLOUT : 0));
}

/* Reads on while the socket fills all the room, so that the roles act on the latest news. */
static bool receive(struct tcp *tcp)
{
    size_t total = 0;
    struct iovec iov[2];
    for (size_t count;
         total < TURN_BYTES_MAX && (count = connection_input(tcp->connection, iov));) {
        ssize_t size = count == 1 ? recv(tcp->fd, iov->iov_base, iov->iov_len, 0)
                                  : readv(tcp->fd, iov, (int)count);
        if (size == 0)
            connection_lost(tcp->connection, "the other end closed the connection");
        else if (size < 0 && errno != EAGAIN)
            connection_lost(tcp->connection, strerror(errno));
        if (size <= 0)
            break;
        total += (size_t)size;
        connection_received(tcp->connection, (size_t)size);
        if ((size_t)size < iov[0].iov_len + (count > 1 ? iov[1].iov_len : 0))
            break;
    }
    return total > 0;
}

bool tcp_on_ready(struct tcp *tcp, uint32_t events)
{
    bool has_received = (events & ~POLLOUT) && receive(tcp);
    if (events & ~POLLIN) {
        tcp->is_full = false;
        connection_sent(tcp->connection, 0);
    }
    return has_received;
}

void tcp_send(struct tcp *tcp)
{
    struct iovec iov[IOV_COUNT_MAX];
    struct msghdr header = {.msg_iov = iov,
                            .msg_iovlen = outbox_peek(&tcp->connection->outbox, iov, LENGTH(iov))};
    if (tcp->is_full || header.msg_iovlen == 0)
        return;
    ssize_t sent = header.msg_iovlen == 1 ? send(tcp->fd, iov->iov_base, iov->iov_len, MSG_NOSIGNAL)
                                          : sendmsg(tcp->fd, &header, MSG_NOSIGNAL);
    if (sent >= 0)
        connection_sent(tcp->connection, (size_t)sent);
    else if (errno == EAGAIN)
        tcp->is_full = true;
    else
        connection_lost(tcp->connection, strerror(errno));
}

void tcp_close(struct tcp *tcp)
{
    if (tcp->fd >= 0) {
        /* Closing alone would leave it open in any child that was forked. */
        shutdown(tcp->fd, SHUT_RDWR);
        close(tcp->fd);
    }
    connection_free(tcp->connection);
    *tcp = (struct tcp){.fd = -1};
}
