/* The catalogue's commands, each in the file of its subject. All return false, with nothing
 * changed, if they refuse. */
#pragma once

#include "ordering/catalogue.h"

/* catalogue.c */
bool apply_trim(struct catalogue *catalogue, uint64_t slot, const struct msg_trim *trim,
                struct error *error);

/* cuts.c */
bool apply_cut(struct catalogue *catalogue, const struct msg_cut *cut, struct error *error);

/* segments.c */
bool apply_open(struct catalogue *catalogue, uint64_t slot, const struct msg_open *open,
                struct error *error);
bool apply_seal(struct catalogue *catalogue, uint64_t slot, const struct msg_seal *seal,
                struct error *error);
void seal_claim(struct catalogue *catalogue, uint64_t slot, uint64_t claim);
/* Seals what the layout no longer lets anyone write, so that producers learn their outcomes. */
void seal_unwritable(struct catalogue *catalogue);

/* node_changes.c and shard_changes.c */
bool apply_node_change(struct catalogue *catalogue, const struct msg_change *change,
                       struct error *error);
bool apply_shard_change(struct catalogue *catalogue, const struct msg_change *change,
                        struct error *error);
/* Releases the closed shards in which everything is trimmed or archived. True if there were any. */
bool release_spent_shards(struct catalogue *catalogue);

/* claims.c */
bool apply_claim(struct catalogue *catalogue, uint64_t slot, const struct msg_claim *claim,
                 struct error *error);
void retire_claim(struct catalogue *catalogue, uint64_t slot, const char *name);
/* Is the name at this epoch? If not, ERROR_CONFLICT. */
bool claim_stands(const struct registry *registry, const char *name, uint64_t epoch,
                  struct error *error);

/* bookmarks.c */
bool apply_bookmark(struct catalogue *catalogue, uint64_t slot, const struct msg_bookmark *command,
                    struct msg_answer *answer, struct error *error);
/* `deed` is for the message, and is followed there by the position. */
bool holds_allow(const struct registry *registry, const char *deed, const char *topic,
                 uint64_t before, struct error *error);

/* topic_commands.c */
bool apply_topic(struct catalogue *catalogue, uint64_t slot, const struct msg_topic *command,
                 struct error *error);
/* The command's ranges must be valid. */
bool apply_drop(struct catalogue *catalogue, uint64_t slot, const struct msg_topic *command,
                struct error *error);
bool apply_tick(struct catalogue *catalogue, uint64_t slot, int64_t time);

/* partition_commands.c */
bool apply_partition(struct catalogue *catalogue, uint64_t slot,
                     const struct msg_partition *command, struct error *error);

/* extent_commands.c */
bool apply_assign(struct catalogue *catalogue, uint64_t slot, const struct msg_assign *command,
                  struct error *error);
bool apply_task_end(struct catalogue *catalogue, uint64_t slot, const struct msg_task_end *command,
                    struct error *error);
bool apply_survey(struct catalogue *catalogue, uint64_t slot, const struct msg_survey *command,
                  struct error *error);
/* Could every extent do without this node? */
bool extents_can_spare(const struct catalogue *catalogue, uint32_t node, struct error *error);
