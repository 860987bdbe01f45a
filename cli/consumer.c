/* `cutlog consumer`: the named consumers and holds that the cluster keeps. */
#include "cli/cluster.h"
#include "cli/listing.h"

static bool list(const struct cluster *cluster)
{
    cutlog_bookmark *bookmarks;
    size_t count;
    if (!succeeded(cutlog_bookmarks(cluster->log, &bookmarks, &count)))
        return false;
    if (cluster->flags.json)
        for (size_t i = 0; i < count; i++)
            print_json(bookmark_as_json(&bookmarks[i], cluster->tail));
    else
        print_bookmark_table(bookmarks, count, cluster->tail);
    free(bookmarks);
    return true;
}

static int run_list(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    expect_no_more_operands(argc, argv);
    return cluster_close(&cluster, cluster_open(&cluster) && list(&cluster));
}

static int run_seek(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    const char *name = required_operand(argc, argv, "the consumer's name");
    uint64_t position = number_operand(argc, argv, "a position from 1", 1, INT64_MAX);
    expect_no_more_operands(argc, argv);
    bool ok =
        cluster_open(&cluster) && succeeded(cutlog_seek_consumer(cluster.log, name, position));
    if (ok && cluster.flags.json)
        print_json(json_pack("{ss sI}", "name", name, "position", (json_int_t)position));
    return cluster_close(&cluster, ok);
}

static int act_on_name(int argc, char **argv, cutlog_status (*call)(cutlog *log, const char *name),
                       const char *outcome)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    const char *name = required_operand(argc, argv, "the name");
    expect_no_more_operands(argc, argv);
    bool ok = cluster_open(&cluster) && succeeded(call(cluster.log, name));
    if (ok && cluster.flags.json)
        print_json(json_pack("{ss sb}", "name", name, outcome, true));
    return cluster_close(&cluster, ok);
}

static int run_release(int argc, char **argv)
{
    return act_on_name(argc, argv, cutlog_release_hold, "released");
}

static int run_delete(int argc, char **argv)
{
    return act_on_name(argc, argv, cutlog_delete_consumer, "deleted");
}

#define JSON_HELP "  --json               Print what was done\n"

const struct command consumer_list_command = {
    "consumer list", "Show the named consumers and the holds",
    "Usage: cutlog consumer list [OPTION]...\n"
    "\n"
    "POSITION is the first that each still wants. LAG counts the positions from there to the\n"
    "tail, whatever their topics. `cutlog read --consumer NAME` makes a consumer.\n"
    "\n"
    "  --json               Print name, kind, topic, position, lag, active and holds\n" CLIENT_HELP
    "\n"
    "Example:\n"
    "  cutlog consumer list\n",
    run_list};

const struct command consumer_seek_command = {
    "consumer seek", "Move a consumer backwards or forwards",
    "Usage: cutlog consumer seek NAME POSITION [OPTION]...\n"
    "\n"
    "The consumer reads POSITION next. Its active member is deposed, and one that follows starts\n"
    "again from there.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog consumer seek billing 1\n",
    run_seek};

const struct command consumer_release_command = {
    "consumer release", "Let trims pass a consumer or a hold",
    "Usage: cutlog consumer release NAME [OPTION]...\n"
    "\n"
    "A consumer keeps its position, and stops holding. A plain hold is deleted.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog consumer release billing\n",
    run_release};

const struct command consumer_delete_command = {
    "consumer delete", "Forget a consumer and its position",
    "Usage: cutlog consumer delete NAME [OPTION]...\n"
    "\n"
    "Stop its members first: one that follows would make it anew, and read from the start.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog consumer delete billing\n",
    run_delete};
