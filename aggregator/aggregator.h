/* A node of the aggregator tree. It merges reports on their way up, and sends each child only its
 * own shards' runs on the way down. It keeps nothing on disk.
 *
 * Each voter has a root, which works while that voter leads. With no other aggregators, storage
 * servers report straight to it. */
#pragma once

#include "ordering/ordering.h"
#include "wire/link.h"

struct aggregator;

/* Sets up a link to the aggregator `parent`, or to the leader's root if that is NO_NODE. */
void aggregator_link_init(struct link *link, struct network *network, uint32_t parent,
                          const struct handler *handler, void *owner);

struct aggregator *aggregator_create_inner(struct network *network);
struct aggregator *aggregator_create_root(struct network *network);
void aggregator_destroy(struct aggregator *aggregator);

/* A root and its ordering role each need the other. */
struct ordering_tree aggregator_as_tree(struct aggregator *root);
void aggregator_attach(struct aggregator *root, struct ordering *ordering);

void aggregator_accept(struct aggregator *aggregator, struct connection *connection);

/* For inner aggregators. The ordering role drives a root. */
void aggregator_advance(struct aggregator *aggregator);
