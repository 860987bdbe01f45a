/* Shards, consumers, holds, partitions and the archive, as `cutlog status` and their own commands
 * show them. */
#pragma once

#include "cli/command.h"

/* A name must not break a table's lines, or speak to the terminal. */
struct printable {
    char text[NAME_BYTES_MAX + 1];
};
struct printable printable(const char *name);

/* The servers that are up and have all of it: for an open shard, all that are up. */
uint32_t shard_copies(const struct layout *layout, uint32_t shard);

json_t *shard_as_json(const struct layout *layout, uint32_t shard);

/* Leaves out those that have no records any more. */
json_t *shards_as_json(const struct layout *layout);
void print_shard_table(const struct layout *layout);

json_t *bookmark_as_json(const cutlog_bookmark *bookmark, uint64_t tail);
void print_bookmark_table(const cutlog_bookmark *bookmarks, size_t count, uint64_t tail);

json_t *archive_as_json(const cutlog_archive_state *archive);
void print_archive_line(const cutlog_archive_state *archive);

/* Prints nothing if there are none. */
void print_partitions_line(const struct layout *layout);

/* The numbers of a shard's servers, as "0,1,2". */
struct server_list {
    char text[COPIES_MAX * sizeof "4294967295,"];
};
struct server_list list_servers(const struct layout *layout, uint32_t shard);
