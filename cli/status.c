#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"

/* Long enough for an election, and short enough to be of use when there can be none. */
enum { DEFAULT_TIMEOUT_MS = 3000 };

struct report {
    bool has_tail;
    uint64_t tail;
    int shards;
    cutlog_node *nodes;
    size_t node_count;
};

static json_t *roles_of(const cutlog_node *node)
{
    return json_pack("[s* s* s*]", node->stores ? "storage" : NULL,
                     node->orders ? "ordering" : NULL, node->aggregates ? "aggregator" : NULL);
}

static void print_as_json(const struct report *report)
{
    json_t *nodes = json_array();
    for (const cutlog_node *node = report->nodes; node < report->nodes + report->node_count; node++)
        json_array_append_new(nodes, json_pack("{si ss sn so? so? sb sb so}", "id", node->id,
                                               "address", node->address, "http", "pid",
                                               node->up ? json_integer(node->pid) : NULL, "data",
                                               json_string(node->directory), "up", node->up,
                                               "leader", node->leader, "roles", roles_of(node)));
    print_json(json_pack("{so? si so}", "tail",
                         report->has_tail ? json_integer((json_int_t)report->tail) : NULL, "shards",
                         report->shards, "nodes", nodes));
}

static void print_as_table(const struct report *report)
{
    if (report->has_tail)
        printf("tail    %" PRIu64 "\n", report->tail);
    printf("shards  %d\n\n%-5s %-21s %-7s %-8s %-27s %s\n", report->shards, "NODE", "ADDRESS",
           "STATE", "PID", "ROLES", "DATA");
    for (const cutlog_node *node = report->nodes; node < report->nodes + report->node_count;
         node++) {
        char roles[32], pid[16] = "-";
        snprintf(roles, sizeof roles, "%s%s%s", node->stores ? "storage " : "",
                 node->orders ? "ordering " : "", node->aggregates ? "aggregator" : "");
        if (node->up)
            snprintf(pid, sizeof pid, "%d", node->pid);
        const char *state = node->up ? "up" : "down";
        printf("%-5d %-21s %-7s %-8s %-27s %s\n", node->id, node->address,
               node->leader ? "leader" : state, pid, roles, node->directory);
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {CLIENT_OPTIONS, {0}};
    struct client_flags flags = {.options.timeout_ms = DEFAULT_TIMEOUT_MS};
    (void)next_option(argc, argv, options, &flags);
    expect_no_more_operands(argc, argv);
    cutlog *log = open_client(&flags);
    if (!log)
        return EXIT_FAILED;

    struct report report = {.shards = cutlog_shard_count(log)};
    report.has_tail = cutlog_tail(log, &report.tail) == CUTLOG_OK;
    bool has_nodes = cutlog_nodes(log, &report.nodes, &report.node_count) == CUTLOG_OK;
    if (has_nodes)
        (flags.json ? print_as_json : print_as_table)(&report);
    int status = report.has_tail && has_nodes ? EXIT_DONE : failure("%s", cutlog_error());
    free(report.nodes);
    cutlog_close(log);
    return finish_output(status);
}

const struct command status_command = {
    "status", "Show the tail, and which nodes are up",
    "Usage: cutlog status [OPTION]...\n"
    "\n"
    "Fails, after showing the nodes, if there is no ordering leader.\n"
    "\n"
    "  --json               Print one JSON object\n" URL_HELP
    "  --timeout DURATION   How long to wait for a leader (default: 3s)\n"
    "\n"
    "Example:\n"
    "  cutlog status --json | jq .tail\n",
    run};
