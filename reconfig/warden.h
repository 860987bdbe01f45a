/* The leader's watch over the nodes. It takes their pulses, and commits what reconfig/plan.c makes
 * of them, one change at a time. It runs beside each voter, and works while that voter leads. */
#pragma once

#include "ordering/ordering.h"

struct warden;

struct warden *warden_create(struct host *host, struct ordering *ordering, uint64_t repair_delay);
void warden_destroy(struct warden *warden);

/* Has each pulse shown to one more of the leader's roles. */
typedef void pulse_listener(void *owner, uint32_t node, const struct msg_pulse *pulse);
void warden_share_pulses(struct warden *warden, pulse_listener *listen, void *owner);
/* Takes a connection for SERVICE_PULSE, on the leader. */
void warden_accept(struct warden *warden, struct connection *connection);

/* Call between ordering_advance and ordering_flush. */
void warden_advance(struct warden *warden);

/* These are for the leader. Has the node been down for longer than the repair delay? */
bool warden_is_overdue(const struct warden *warden, uint32_t node);

/* The free space that it last reported. */
uint64_t warden_room(const struct warden *warden, uint32_t node);

/* What one copy of the hot log takes, on average, going by the nodes' journals. */
double warden_bytes_a_position(const struct warden *warden);
