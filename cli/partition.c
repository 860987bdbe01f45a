/* `cutlog partition`: the ranges of names that the tables are cut into, and who serves each. */
#include <inttypes.h>

#include "cli/listing.h"
#include "cli/units.h"

static json_t *node_as_json(int node)
{
    return node < 0 ? json_null() : json_integer(node);
}

static json_t *partition_as_json(const cutlog_partition *partition)
{
    return json_pack("{ss ss ss so so so sb sb sI sI sI}", "table", partition->table, "low",
                     partition->low, "high", partition->high, "owner",
                     node_as_json(partition->owner), "standby", node_as_json(partition->standby),
                     "target", node_as_json(partition->target), "owner_ready",
                     partition->owner_is_ready, "standby_ready", partition->standby_is_ready,
                     "load", (json_int_t)partition->load, "bytes", (json_int_t)partition->bytes,
                     "checkpoint", (json_int_t)partition->checkpoint);
}

struct cell {
    char text[24];
};

static struct cell node_cell(int node, bool is_ready)
{
    struct cell cell = {"-"};
    if (node >= 0)
        snprintf(cell.text, sizeof cell.text, is_ready ? "%d" : "(%d)", node);
    return cell;
}

static struct printable bound_cell(const char *name)
{
    return printable(*name ? name : "-");
}

#define PLACE_COLUMNS "%-7s %-20s %-20s %-6s %-8s %-7s "

static void print_row(const cutlog_partition *partition)
{
    printf(PLACE_COLUMNS "%-8" PRIu64 " %-11s ", partition->table, bound_cell(partition->low).text,
           bound_cell(partition->high).text,
           node_cell(partition->owner, partition->owner_is_ready).text,
           node_cell(partition->standby, partition->standby_is_ready).text,
           node_cell(partition->target, true).text, partition->load,
           format_bytes(partition->bytes).text);
    if (partition->checkpoint)
        printf("%" PRIu64 "\n", partition->checkpoint);
    else
        puts("-");
}

static int list(cutlog *log, bool json)
{
    cutlog_partition *partitions;
    size_t count;
    if (!succeeded(cutlog_partitions(log, &partitions, &count)))
        return EXIT_FAILED;
    if (!json)
        printf(PLACE_COLUMNS "%-8s %-11s CHECKPOINT\n", "TABLE", "LOW", "HIGH", "OWNER", "STANDBY",
               "TARGET", "LOAD", "SIZE");
    for (size_t i = 0; i < count; i++) {
        if (json)
            print_json(partition_as_json(&partitions[i]));
        else
            print_row(&partitions[i]);
    }
    free(partitions);
    return EXIT_DONE;
}

static int run_list(int argc, char **argv)
{
    struct client_flags flags = parse_client_flags(argc, argv);
    expect_no_more_operands(argc, argv);
    cutlog *log = open_client(&flags);
    int status = finish_output(log ? list(log, flags.json) : EXIT_FAILED);
    cutlog_close(log);
    return status;
}

static int print_result(cutlog *log, const char *table, const char *name)
{
    cutlog_partition *partitions;
    size_t count;
    if (cutlog_partitions(log, &partitions, &count) != CUTLOG_OK)
        return failure("it is done, but cannot be shown: %s", cutlog_error());
    for (const cutlog_partition *each = partitions; each < partitions + count; each++)
        if (strcmp(each->table, table) == 0 &&
            name_range_has((struct name_range){each->low, each->high}, name))
            print_json(partition_as_json(each));
    free(partitions);
    return EXIT_DONE;
}

enum change { SPLIT, MERGE, MOVE };

static int run_change(int argc, char **argv, enum change change)
{
    struct client_flags flags = parse_client_flags(argc, argv);
    const char *table = required_operand(argc, argv, "the table: events or tags");
    const char *name = required_operand(argc, argv, "the name of a store or a tag");
    uint64_t node =
        change == MOVE ? number_operand(argc, argv, "a node's number", 0, NODES_MAX - 1) : 0;
    expect_no_more_operands(argc, argv);
    cutlog *log = open_client(&flags);
    if (!log)
        return EXIT_FAILED;
    int status =
        exit_status_of(change == SPLIT   ? cutlog_split_partition(log, table, name)
                       : change == MERGE ? cutlog_merge_partition(log, table, name)
                                         : cutlog_move_partition(log, table, name, (int)node));
    if (status == EXIT_DONE && flags.json)
        status = print_result(log, table, name);
    cutlog_close(log);
    return finish_output(status);
}

static int run_split(int argc, char **argv)
{
    return run_change(argc, argv, SPLIT);
}

static int run_merge(int argc, char **argv)
{
    return run_change(argc, argv, MERGE);
}

static int run_move(int argc, char **argv)
{
    return run_change(argc, argv, MOVE);
}

#define CHANGE_HELP "  --json               Print the partition that then has NAME\n" CLIENT_HELP

const struct command partition_list_command = {
    "partition list", "Show the partitions of the event stores and the tag index",
    "Usage: cutlog partition list [OPTION]...\n"
    "\n"
    "Each has the names from LOW up to HIGH, which is left out: of stores in the table events, "
    "and\n"
    "of tags in the table tags. Parentheses mark a node that is not ready. TARGET is where it is\n"
    "moving to, LOAD its calls a second, and CHECKPOINT where a new server would read the log "
    "from.\n"
    "\n"
    "  --json               Print table, low, high, owner, standby, target, owner_ready,\n"
    "                       standby_ready, load, bytes and checkpoint\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog partition list\n",
    run_list};

const struct command partition_split_command = {
    "partition split", "Cut a partition in two",
    "Usage: cutlog partition split TABLE NAME [OPTION]...\n"
    "\n"
    "NAME becomes the first name of a new partition. TABLE is events or tags. The exit status is "
    "3\n"
    "if a partition starts there already.\n"
    "\n" CHANGE_HELP "\n"
    "Example:\n"
    "  cutlog partition split events shop\n",
    run_split};

const struct command partition_merge_command = {
    "partition merge", "Join a partition to the one below it",
    "Usage: cutlog partition merge TABLE NAME [OPTION]...\n"
    "\n"
    "The partition that has NAME first moves to the owner of the one below. TABLE is events or\n"
    "tags. The exit status is 3 if there is none below.\n"
    "\n" CHANGE_HELP "\n"
    "Example:\n"
    "  cutlog partition merge events shop\n",
    run_merge};

const struct command partition_move_command = {
    "partition move", "Give a partition to another node",
    "Usage: cutlog partition move TABLE NAME NODE [OPTION]...\n"
    "\n"
    "Waits until NODE serves the partition that has NAME. The old owner serves it while NODE\n"
    "catches up. TABLE is events or tags.\n"
    "\n" CHANGE_HELP "\n"
    "Example:\n"
    "  cutlog partition move events shop 2\n",
    run_move};
