/* What two ends tell each other beneath the roles' messages: who they are, and their layouts.
 * For wire/network.c alone. */
#pragma once

#include "wire/network.h"

/* Opens a connection that we have dialled. `target` is NO_NODE if any node will do. */
void greeting_send(struct connection *connection, uint32_t target, enum service service);

/* Sends our layout, unless the peer has it. */
void greeting_tell_layout(struct connection *connection);

void greeting_on_hello(struct connection *connection, const struct msg_hello *hello);
/* False if it makes no sense, or its sender may not give one. */
bool greeting_on_layout(struct connection *connection, const struct message *message);
