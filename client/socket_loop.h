/* Waits for a few sockets on the caller's own thread. Unlike a poller, it needs no file itself. */
#pragma once

#include <poll.h>

#include "wire/network.h"

struct polled;

struct socket_loop {
    struct network network;
    struct transport transport;
    VECTOR(struct polled *) sockets;
    VECTOR(struct pollfd) watched;
};

void socket_loop_init(struct socket_loop *loop, struct layout *layout, void (*advance)(void *owner),
                      void *owner);

void socket_loop_free(struct socket_loop *loop);

/* Advances the state machines and sends what it can, without waiting. */
void socket_loop_settle(struct socket_loop *loop);

/* Waits for a socket, a timer or the deadline. Then settles.
 * True if it received any bytes.
 */
bool socket_loop_turn(struct socket_loop *loop, uint64_t deadline);
