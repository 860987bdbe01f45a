/* `cutlog topic set`, `archive`, `snapshot`, `delete` and `drop`. */
#include <strings.h>

#include "base/clock.h"
#include "cli/listing.h"
#include "cli/progress.h"
#include "cli/topic.h"
#include "cli/units.h"

static int run_set(int argc, char **argv)
{
    static const struct option options[] = {{"retain-age", required_argument, NULL, 'a'},
                                            {"retain-size", required_argument, NULL, 's'},
                                            CLIENT_OPTIONS,
                                            {0}};
    struct cluster cluster = {0};
    cutlog_retention limits = {CUTLOG_UNCHANGED, CUTLOG_UNCHANGED};
    for (int option; (option = next_option(argc, argv, options, &cluster.flags)) != -1;) {
        bool is_none = strcasecmp(optarg, "none") == 0;
        if (option == 'a')
            limits.age_ms = is_none ? 0 : duration_option("retain-age", INT64_MAX) / MILLISECOND;
        else
            limits.bytes = is_none ? 0 : bytes_option("retain-size", 1, INT64_MAX);
    }
    const char *topic = topic_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    if (limits.age_ms == CUTLOG_UNCHANGED && limits.bytes == CUTLOG_UNCHANGED)
        usage_error("give --retain-age or --retain-size");

    bool ok = cluster_open(&cluster) && succeeded(cutlog_set_retention(cluster.log, topic, limits));
    if (ok && cluster.flags.json)
        print_json(with_retention(json_pack("{ss}", "topic", topic), limits));
    return cluster_close(&cluster, ok);
}

static bool archive(const struct cluster *cluster)
{
    cutlog_progress progress = terminal_progress();
    cutlog_status status = cutlog_archive(cluster->log, &progress);
    end_progress();
    cutlog_archive_state state;
    if (!succeeded(status) || !succeeded(cutlog_check_archive(cluster->log, &state)))
        return false;
    if (cluster->flags.json)
        print_json(archive_as_json(&state));
    else
        print_archive_line(&state);
    return true;
}

static int run_archive(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    if (optind < argc)
        (void)topic_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    return cluster_close(&cluster, cluster_open(&cluster) && archive(&cluster));
}

static bool snapshot(const struct cluster *cluster, const char *name, string_span topics)
{
    vector_each (topic, &topics)
        if (!topic_exists(cluster, *topic))
            return false;
    if (!succeeded(cutlog_snapshot(cluster->log, name, topics.items, topics.count)))
        return false;
    if (cluster->flags.json)
        print_json(json_pack("{ss}", "topic", name));
    else
        puts(printable(name).text);
    return true;
}

static int run_snapshot(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    if (argc - optind < 2)
        usage_error("give the topic, and a name for the snapshot");
    string_span topics = {(const char *const *)argv + optind};
    for (; optind < argc - 1; topics.count++)
        (void)topic_operand(argc, argv);
    char *name = snapshot_name(topic_operand(argc, argv));
    bool ok = cluster_open(&cluster) && snapshot(&cluster, name, topics);
    free(name);
    return cluster_close(&cluster, ok);
}

static int run_delete(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    const char *topic = topic_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    bool ok = cluster_open(&cluster) && topic_exists(&cluster, topic) &&
              succeeded(cutlog_delete_topic(cluster.log, topic));
    if (ok && cluster.flags.json)
        print_json(json_pack("{ss sb}", "topic", topic, "deleted", true));
    return cluster_close(&cluster, ok);
}

static cutlog_range range_operand(int argc, char **argv)
{
    const char *text = required_operand(argc, argv, "the positions to drop");
    uint64_t first, last;
    if (!parse_range(text, &first, &last) || first == 0 || last >= INT64_MAX)
        usage_error("expected a position such as 17, or a range such as 20-29, not \"%s\"", text);
    return (cutlog_range){first, last + 1};
}

static json_t *ranges_as_json(const cutlog_range *ranges, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{sI sI}", "first", (json_int_t)ranges[i].first,
                                              "last", (json_int_t)ranges[i].end - 1));
    return list;
}

static int run_drop(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    const char *topic = topic_operand(argc, argv);
    VECTOR(cutlog_range) ranges = {0};
    do {
        cutlog_range range = range_operand(argc, argv);
        vector_push(&ranges, range);
    } while (optind < argc);

    bool ok = cluster_open(&cluster) && topic_exists(&cluster, topic) &&
              succeeded(cutlog_drop(cluster.log, topic, ranges.items, ranges.count));
    if (ok && cluster.flags.json)
        print_json(json_pack("{ss so}", "topic", topic, "dropped",
                             ranges_as_json(ranges.items, ranges.count)));
    vector_free(&ranges);
    return cluster_close(&cluster, ok);
}

#define JSON_HELP "  --json               Print what was done\n"

const struct command topic_set_command = {
    "topic set", "Choose how much of a topic is kept",
    "Usage: cutlog topic set TOPIC [--retain-age DURATION] [--retain-size BYTES] [OPTION]...\n"
    "\n"
    "The cluster trims the records that are past either limit, unless a hold wants them. A limit\n"
    "that is not given stays as it is, and `none` removes one. The topic need not exist yet.\n"
    "\n"
    "  --retain-age TIME    Keep records for this long, by the log's clock: 12h, 30d, none\n"
    "  --retain-size BYTES  Keep this much of the newest records: 500M, 2T, none\n" JSON_HELP
        CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog topic set logs/app --retain-age 30d --retain-size 100G\n"
    "  cutlog topic set logs/app --retain-size none\n",
    run_set};

const struct command topic_archive_command = {
    "topic archive", "Move the records so far into extents now",
    "Usage: cutlog topic archive [TOPIC] [OPTION]...\n"
    "\n"
    "An extent holds every topic's records for a range of positions. So this archives the whole\n"
    "log so far, whichever topic is named. It returns once the extents are coded as the cluster's\n"
    "size allows, or only copied if a node is down or full. The cluster goes on with it if this\n"
    "command fails or is interrupted.\n"
    "\n"
    "  --json               Print the archive's state, as in `cutlog status`\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog topic archive orders\n",
    run_archive};

const struct command topic_snapshot_command = {
    "topic snapshot", "Keep what topics hold now, without copying it",
    "Usage: cutlog topic snapshot TOPIC... NAME [OPTION]...\n"
    "\n"
    "Makes the read-only topic snapshots/NAME, and prints that name. NAME may be given with\n"
    "\"snapshots/\" or without. It has the records of each TOPIC in turn, with their own "
    "positions\n"
    "and topics, and keeps them through any trim or delete. A TOPIC may itself be a snapshot.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog topic snapshot orders monday\n"
    "  cutlog topic snapshot snapshots/monday refunds audit\n"
    "  cutlog read snapshots/audit\n",
    run_snapshot};

const struct command topic_delete_command = {
    "topic delete", "Delete a topic or a snapshot",
    "Usage: cutlog topic delete TOPIC [OPTION]...\n"
    "\n"
    "Trims all of the topic's records and forgets its retention. This cannot be undone, and is\n"
    "refused if a hold wants the records. Snapshots keep theirs. An append starts the topic anew.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog topic delete logs/app\n"
    "  cutlog topic delete snapshots/monday\n",
    run_delete};

const struct command topic_drop_command = {
    "topic drop", "Delete chosen records of a topic",
    "Usage: cutlog topic drop TOPIC POSITION|FIRST-LAST... [OPTION]...\n"
    "\n"
    "A range includes both of its ends, and other topics' records in it stay. This cannot be\n"
    "undone. Nothing is dropped if a hold or a snapshot wants any of the positions.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog topic drop orders 17 20-29\n",
    run_drop};
