/* Addresses are "host:port", or "[host]:port" for IPv6. */
#pragma once

#include <netdb.h>

#include "base/error.h"

#define DEFAULT_PORT 7600

/* `flags` are getaddrinfo's. The caller frees the result with freeaddrinfo. NULL on failure. */
struct addrinfo *address_resolve(const char *address, int flags, struct error *error);

/* The numeric form, to be freed. */
char *address_format(const struct addrinfo *resolved);

bool address_is_loopback(const struct addrinfo *resolved);
