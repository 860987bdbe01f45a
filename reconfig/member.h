/* A node's membership: it finds the ordering leader for all of the node's roles, sends it a pulse,
 * and keeps a layout with the latest members on disk, so that a restart knows whom to dial. */
#pragma once

#include "runtime/host.h"

/* Says how the node is, and adds those that it cannot reach. */
typedef void member_examiner(void *owner, struct msg_pulse *pulse, u32_vector *unreachable);

struct member;

/* These two block. */
bool member_save_layout(struct disk *disk, const struct layout *layout, struct error *error);
bool member_load_layout(struct disk *disk, struct layout *layout, struct error *error);

struct member *member_create(struct host *host, member_examiner *examine, void *owner);
void member_destroy(struct member *member);
void member_advance(struct member *member);
