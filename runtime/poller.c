#include "runtime/poller.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/check.h"
#include "base/memory.h"
#include "runtime/system.h"
#include "runtime/tcp.h"

#define ACCEPT_BACKOFF (100 * MILLISECOND)

_Static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT, "tcp_wanted speaks for both");

struct watched {
    struct tcp tcp;
    uint32_t events;
};

/* With nothing wanted it leaves the set, or a hang-up would be reported without end. */
static bool watch(const struct poller *poller, int fd, void *subject, uint32_t before,
                  uint32_t wanted)
{
    int change = !before ? EPOLL_CTL_ADD : !wanted ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
    return before == wanted ||
           epoll_ctl(poller->epoll, change, fd, &(struct epoll_event){wanted, {subject}}) == 0;
}

static void attach(struct tcp tcp)
{
    struct watched *watched = NEW(struct watched);
    watched->tcp = tcp;
    tcp.connection->socket = watched;
}

static void dial(struct transport *transport, struct connection *connection, const char *address)
{
    (void)transport;
    attach(tcp_dial(connection, address));
}

static void pump(struct transport *transport, struct connection *connection)
{
    struct watched *watched = connection->socket;
    tcp_send(&watched->tcp);
    uint32_t wanted = (uint32_t)tcp_wanted(&watched->tcp);
    if (watch(CONTAINER_OF(transport, struct poller, transport), watched->tcp.fd, watched,
              watched->events, wanted))
        watched->events = wanted;
    else
        connection_lost(connection, strerror(errno));
}

static void release(struct transport *transport, struct connection *connection)
{
    struct poller *poller = CONTAINER_OF(transport, struct poller, transport);
    struct watched *watched = connection->socket;
    CHECK(watch(poller, watched->tcp.fd, watched, watched->events, 0));
    tcp_close(&watched->tcp);
    vector_push(&poller->closed, watched);
}

bool poller_init(struct poller *poller, struct network *network, struct error *error)
{
    *poller = (struct poller){.transport = {dial, pump, release},
                              .network = network,
                              .epoll = epoll_create1(EPOLL_CLOEXEC),
                              .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                              .signals = -1,
                              .timer_at = NEVER,
                              .listener = -1,
                              .listen_at = NEVER};
    network->transport = &poller->transport;
    return (poller->epoll >= 0 && poller->timer >= 0 &&
            watch(poller, poller->timer, &poller->timer, 0, EPOLLIN | EPOLLET)) ||
           FAIL(error, ERROR_UNAVAILABLE, "cannot wait for sockets: %s", strerror(errno));
}

void poller_take_signals(struct poller *poller)
{
    sigset_t signals;
    pthread_sigmask(SIG_BLOCK, NULL, &signals);
    bool takes_hangup = sigismember(&signals, SIGHUP);
    sigemptyset(&signals);
    if (takes_hangup)
        sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    poller->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    CHECK(watch(poller, poller->signals, &poller->signals, 0, EPOLLIN));
}

static void free_closed(struct poller *poller)
{
    while (poller->closed.count > 0)
        free(poller->closed.items[--poller->closed.count]);
}

void poller_free(struct poller *poller)
{
    free_closed(poller);
    vector_free(&poller->closed);
    int files[] = {poller->listener, poller->signals, poller->timer, poller->epoll};
    for (size_t i = 0; i < LENGTH(files); i++)
        if (files[i] >= 0)
            close(files[i]);
}

static void set_listening(struct poller *poller, bool listens)
{
    CHECK(watch(poller, poller->listener, &poller->listener, listens ? 0 : EPOLLIN,
                listens ? EPOLLIN : 0));
    poller->listen_at = listens ? NEVER : poller->network->clock.now + ACCEPT_BACKOFF;
}

bool poller_listen(struct poller *poller, const char *address, struct error *error)
{
    poller->listener = tcp_listen(address, error);
    if (poller->listener >= 0)
        set_listening(poller, true);
    return poller->listener >= 0;
}

static void accept_one(struct poller *poller)
{
    int fd = accept4(poller->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        attach((struct tcp){network_accept(poller->network), fd});
    else if (errno != EAGAIN && errno != ECONNABORTED)
        set_listening(poller, false);
}

void poller_wait(struct poller *poller)
{
    int count = epoll_wait(poller->epoll, poller->events, LENGTH(poller->events), -1);
    poller->event_count = (size_t)MAX(count, 0);
}

bool poller_dispatch(struct poller *poller)
{
    for (size_t i = 0; i < poller->event_count; i++) {
        void *subject = poller->events[i].data.ptr;
        struct watched *watched = subject;
        if (subject == &poller->signals)
            return false;
        if (subject == &poller->timer)
            poller->timer_at = NEVER;
        else if (subject == &poller->listener)
            accept_one(poller);
        else if (watched->tcp.connection)
            tcp_on_ready(&watched->tcp, poller->events[i].events);
    }
    free_closed(poller);
    if (poller->listen_at <= poller->network->clock.now)
        set_listening(poller, true);
    return true;
}

void poller_wake_at(struct poller *poller, uint64_t at)
{
    if (at >= poller->timer_at)
        return;
    poller->timer_at = at;
    struct itimerspec setting = {.it_value = to_timespec(MAX(at, 1))};
    CHECK(timerfd_settime(poller->timer, TFD_TIMER_ABSTIME, &setting, NULL) == 0);
}

void poller_settle(struct poller *poller)
{
    network_settle(poller->network);
    poller_wake_at(poller, MIN(poller->network->clock.wake, poller->listen_at));
}
