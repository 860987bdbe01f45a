/* Waits for a client's few sockets, on whichever thread calls it. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "wire/network.h"

struct polled;

struct socket_loop {
    struct network network;
    struct transport transport;
    VECTOR(struct polled *) sockets;
    VECTOR(struct pollfd) watched;

    /* For a loop that several threads use. They hold the lock for every call. */
    pthread_mutex_t *lock;
    int doorbell;
    uint64_t sleeping_until; /* 0 while no thread waits in socket_loop_turn. */
};

void socket_loop_init(struct socket_loop *loop, struct layout *layout, void (*advance)(void *owner),
                      void *owner);
bool socket_loop_share(struct socket_loop *loop, pthread_mutex_t *lock, struct error *error);
void socket_loop_free(struct socket_loop *loop);

/* Advances the state machines and sends what it can, without waiting. */
void socket_loop_settle(struct socket_loop *loop);

/* Waits for a socket, a timer, the doorbell or the deadline, with the lock released. Then settles.
 * True if it received any bytes.
 */
bool socket_loop_turn(struct socket_loop *loop, uint64_t deadline);

/* Makes the thread that waits in socket_loop_turn return. */
void socket_loop_ring(struct socket_loop *loop);
