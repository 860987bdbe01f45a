/* Moves a node's bytes over nng's TCP streams. */
#pragma once

#include "runtime/process.h"

/* Becomes the network's transport, and starts accepting. Call with the process entered. */
bool nng_transport_listen(struct process *process, const char *address, struct error *error);

/* Frees closed sockets, which nng forbids on their own callbacks. Call without the lock. */
void nng_transport_reap(struct transport *base);
