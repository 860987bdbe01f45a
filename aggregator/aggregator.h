/* A node of the aggregator tree. It merges reports on their way up, and sends each child only its
 * own shards' runs on the way down. It keeps nothing on disk.
 *
 * Each voter has a root, which works while that voter leads. With no other aggregators, storage
 * servers report straight to it. */
#pragma once

#include "ordering/ordering.h"
#include "wire/link.h"

struct aggregator;

/* Points a link at this aggregator, or at the leader's root if that is NO_NODE. */
void aggregator_link_route(struct link *link, uint32_t aggregator);
/* Adds its aggregator, if that does not answer. The leader then routes the tree around it. */
void aggregator_link_complain(struct link *link, u32_vector *unreachable);

struct aggregator *aggregator_create_inner(struct network *network);
struct aggregator *aggregator_create_root(struct network *network);
void aggregator_destroy(struct aggregator *aggregator);

/* A root and its ordering role each need the other. */
struct ordering_tree aggregator_as_tree(struct aggregator *root);
void aggregator_attach(struct aggregator *root, struct ordering *ordering);

/* Takes up the network's layout and leader. Call it once before anything else. */
void aggregator_reconfigure(struct aggregator *aggregator);
void aggregator_accept(struct aggregator *aggregator, struct connection *connection);

/* For inner aggregators. The ordering role drives a root. */
void aggregator_advance(struct aggregator *aggregator);
void aggregator_complain(struct aggregator *aggregator, u32_vector *unreachable);
