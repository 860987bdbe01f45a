/* Shards, consumers and holds, as `cutlog status` and their own commands both show them. */
#pragma once

#include "cli/command.h"

/* The servers that are up and have all of it: for an open shard, all that are up. */
uint32_t shard_copies(const struct layout *layout, uint32_t shard);

json_t *shard_as_json(const struct layout *layout, uint32_t shard);

/* Leaves out those that have no records any more. */
json_t *shards_as_json(const struct layout *layout);
void print_shard_table(const struct layout *layout);

json_t *bookmark_as_json(const cutlog_bookmark *bookmark, uint64_t tail);
void print_bookmark_table(const cutlog_bookmark *bookmarks, size_t count, uint64_t tail);

/* The numbers of a shard's servers, as "0,1,2". */
struct server_list {
    char text[COPIES_MAX * sizeof "4294967295,"];
};
struct server_list list_servers(const struct layout *layout, uint32_t shard);
