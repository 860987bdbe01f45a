/* Waits for a network's sockets and its clock, with epoll. One thread waits, and any may send. */
#pragma once

#include <sys/epoll.h>

#include "wire/network.h"

struct watched;

struct poller {
    struct transport transport;
    struct network *network;
    int epoll, timer, signals;
    uint64_t timer_at;
    int listener;
    uint64_t listen_at;              /* When to accept again after a failure, or NEVER. */
    VECTOR(struct watched *) closed; /* A wait that has just ended may still name them. */
    struct epoll_event events[256];
    size_t event_count;
};

/* Becomes the network's transport. Free it even if this fails. */
bool poller_init(struct poller *poller, struct network *network, struct error *error);

/* SIGINT and SIGTERM, and SIGHUP if that is blocked. Call before any thread exists. */
void poller_take_signals(struct poller *poller);

/* The network must be closed first. */
void poller_free(struct poller *poller);

bool poller_listen(struct poller *poller, const char *address, struct error *error);

/* For one thread. It alone may be called without the lock that guards the network. */
void poller_wait(struct poller *poller);

/* Acts on what the wait found. False if one of those signals has come. */
bool poller_dispatch(struct poller *poller);

/* Settles the network, and has the wait end when its clock asks. */
void poller_settle(struct poller *poller);

void poller_wake_at(struct poller *poller, uint64_t at);
