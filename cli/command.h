/* What the subcommands share: options, help, errors and exit statuses. */
#pragma once

#include <getopt.h>
#include <jansson.h>

#include "base/error.h"
#include "base/limits.h"
#include "client/cutlog.h"
#include "wire/layout.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_CONDITION };

struct command {
    const char *name;
    const char *summary;
    const char *help;
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command dev_command, init_command, serve_command, append_command, read_command,
    trim_command, status_command, node_add_command, node_replace_command, node_drain_command,
    node_remove_command, node_promote_command, node_demote_command, shard_add_command,
    shard_finalize_command, shard_list_command, consumer_list_command, consumer_seek_command,
    consumer_release_command, consumer_delete_command, topic_list_command, topic_info_command,
    topic_set_command, topic_archive_command, topic_snapshot_command, topic_delete_command,
    topic_drop_command, extent_list_command, bench_append_command, bench_cuts_command,
    bench_failover_command;

extern const struct command file_put_command, file_get_command, file_list_command,
    file_delete_command;

extern const struct command events_append_command, events_read_command, events_head_command,
    events_upstream_command, events_save_command, events_load_command, partition_list_command,
    partition_split_command, partition_merge_command, partition_move_command;

/* The one that is running. */
extern const struct command *current_command;

/* Options that the commands which use a cluster have in common. */
enum { OPTION_HELP = 'h', OPTION_URL = 256, OPTION_JSON, OPTION_TIMEOUT };
#define HELP_OPTION                                                                                \
    {                                                                                              \
        "help", no_argument, NULL, OPTION_HELP                                                     \
    }
#define CLIENT_OPTIONS                                                                             \
    {"url", required_argument, NULL, OPTION_URL}, {"json", no_argument, NULL, OPTION_JSON},        \
        {"timeout", required_argument, NULL, OPTION_TIMEOUT}, HELP_OPTION
#define URL_HELP                                                                                   \
    "  --url HOST:PORT,...  The cluster (default: $CUTLOG_URL, or that of `cutlog dev`)\n"
#define CLIENT_HELP                                                                                \
    URL_HELP                                                                                       \
    "  --timeout DURATION   How long to wait without progress (default: 30s)\n"

struct client_flags {
    const char *url;
    bool json;
    cutlog_options options;
};

/* Returns the next of the command's own options, or -1. It deals with help, mistakes and, if
 * `flags` is not NULL, the client options. */
int next_option(int argc, char **argv, const struct option *options, struct client_flags *flags);

/* For a command that has only the client options. */
struct client_flags parse_client_flags(int argc, char **argv);

/* The next word that is not an option, or NULL. */
const char *next_operand(int argc, char **argv);
/* These exit if it is missing or wrong. `what` is such as "the node's number". */
const char *required_operand(int argc, char **argv, const char *what);
uint64_t number_operand(int argc, char **argv, const char *what, uint64_t lowest, uint64_t highest);
void expect_no_more_operands(int argc, char **argv);

/* These exit if the option's value makes no sense. */
uint64_t number_option(const char *name, uint64_t lowest, uint64_t highest);
uint64_t bytes_option(const char *name, uint64_t lowest, uint64_t highest);
uint64_t duration_option(const char *name, uint64_t highest);
/* In nanoseconds. */
uint64_t seconds_option(const char *name, bool may_be_zero);
enum policy policy_option(void);
/* For one that would silently replace its `earlier` value, if that is not NULL. */
const char *sole_option(const char *name, const char *earlier);
/* One that a node may listen on. To be freed. */
char *address_argument(const char *text);

struct tag_list {
    const char *tags[TAGS_MAX];
    size_t count;
};
void tag_option(struct tag_list *list);

__attribute__((noreturn, format(printf, 1, 2))) void usage_error(const char *format, ...);

/* Prints the message, and returns EXIT_FAILED. */
__attribute__((format(printf, 1, 2))) int failure(const char *format, ...);

/* The same, but returns false. */
__attribute__((format(printf, 1, 2))) bool refuse(const char *format, ...);

/* Prints the library's error, if the call has one. */
bool succeeded(cutlog_status status);

/* The same for a call whose CUTLOG_CONFLICT means that a condition did not hold. */
int exit_status_of(cutlog_status status);

/* NULL, after printing why, if there is no cluster. */
cutlog *open_client(const struct client_flags *flags);

/* Prints it on one line, and frees it. */
void print_json(json_t *value);

/* False once a write has failed. */
bool flush_output(void);

/* A quiet log gives no write by which to learn that the pipe's reader has gone. So a follower asks
 * this often. */
enum { CHECK_OUTPUT_MS = 250 };
bool output_is_open(void);

/* Flushes standard output. Returns `status`, unless the output could not be written. */
int finish_output(int status);
