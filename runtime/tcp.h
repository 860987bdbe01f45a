/* Moves one connection's bytes over a socket that never blocks. Whoever waits for the socket calls
 * these. A failure ends the connection. */
#pragma once

#include "wire/network.h"

struct tcp {
    struct connection *connection;
    int fd;       /* -1 if there is none. */
    bool is_full; /* It takes nothing until it is writable again. */
};

/* The address is numeric, so nothing waits for a name server. */
struct tcp tcp_dial(struct connection *connection, const char *address);

/* Returns the socket, or -1. */
int tcp_listen(const char *address, struct error *error);

/* What to wait for, as poll and epoll both spell it. 0 if nothing. */
short tcp_wanted(const struct tcp *tcp);

/* Acts on the events that the wait gave. True if it received any bytes. */
bool tcp_on_ready(struct tcp *tcp, uint32_t events);

void tcp_send(struct tcp *tcp);

/* Frees the connection too. */
void tcp_close(struct tcp *tcp);
