#include "wire/address.h"

#include <netinet/in.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/memory.h"

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long port = strtoul(text, NULL, 10);
    return text[digits] == '\0' && port >= 1 && port <= UINT16_MAX;
}

struct addrinfo *address_resolve(const char *address, int flags, struct error *error)
{
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !is_port(colon + 1) || strchr(address, '/')) {
        error_set(error, ERROR_INVALID, "\"%s\" is not an address such as 127.0.0.1:%d", address,
                  DEFAULT_PORT);
        return NULL;
    }
    int brackets = address[0] == '[' && colon[-1] == ']';
    char *host = format_string("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *resolved = NULL;
    int result = getaddrinfo(host, colon + 1, &hints, &resolved);
    free(host);
    if (result == 0)
        return resolved;
    error_set(error, ERROR_UNAVAILABLE, "cannot resolve %s: %s", address, gai_strerror(result));
    return NULL;
}

char *address_format(const struct addrinfo *resolved)
{
    char host[NI_MAXHOST], port[NI_MAXSERV];
    CHECK(getnameinfo(resolved->ai_addr, resolved->ai_addrlen, host, sizeof host, port, sizeof port,
                      NI_NUMERICHOST | NI_NUMERICSERV) == 0);
    return format_string(resolved->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

bool address_is_loopback(const struct addrinfo *resolved)
{
    const void *address = resolved->ai_addr;
    if (resolved->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
           IN_LOOPBACKNET;
}
