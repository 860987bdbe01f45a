/* A running cluster as the operators' commands see it: a client, and a copy of the layout.
 * The calls that return false have printed why. */
#pragma once

#include "cli/command.h"
#include "client/admin.h"

struct cluster {
    struct client_flags flags;
    cutlog *log;
    struct layout layout;
    uint64_t tail;
};

/* Set the flags, and zero the rest. Close it even if this fails. */
bool cluster_open(struct cluster *cluster);

/* Returns the command's exit status. */
int cluster_close(struct cluster *cluster, bool ok);

/* Brings the layout and the tail up to date. */
bool cluster_refresh(struct cluster *cluster);

/* The same after a pause, for one who waits for the leader to act. */
bool cluster_poll(struct cluster *cluster);

/* Commits the change, after which the layout shows it. */
bool cluster_change(struct cluster *cluster, struct msg_change change);

/* Finds the id of the node that has this number. */
bool cluster_find_node(const struct cluster *cluster, uint32_t number, uint32_t *node);

/* Asks the node itself, as the leader takes a moment to notice that one has started or stopped. */
bool cluster_node_answers(const struct cluster *cluster, uint32_t node);

/* Has it been as long since `start` as --timeout allows? */
bool cluster_has_waited(const struct cluster *cluster, uint64_t start);

/* The operand of a command that acts on one node. */
uint32_t node_operand(int argc, char **argv);
