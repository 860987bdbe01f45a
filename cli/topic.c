/* `cutlog topic list` and `info`. */
#include "cli/topic.h"

#include <inttypes.h>

#include "base/memory.h"
#include "cli/listing.h"
#include "cli/progress.h"
#include "cli/units.h"
#include "wire/names.h"

const char *topic_operand(int argc, char **argv)
{
    const char *topic = required_operand(argc, argv, "the topic");
    struct error error;
    if (!name_is_valid("topic", topic, &error))
        exit(failure("%s", error.message));
    return topic;
}

char *snapshot_name(const char *name)
{
    bool is_whole = strncmp(name, CUTLOG_SNAPSHOTS, strlen(CUTLOG_SNAPSHOTS)) == 0;
    return format_string("%s%s", is_whole ? "" : CUTLOG_SNAPSHOTS, name);
}

struct topics {
    cutlog_status status;
    cutlog_topic *items; /* To be freed. */
    size_t count;
};

static struct topics look_up(const struct cluster *cluster, const char *name)
{
    struct topics found = {0};
    cutlog_progress progress = terminal_progress();
    found.status = cutlog_topics(cluster->log, name, &progress, &found.items, &found.count);
    end_progress();
    return found.status == CUTLOG_OK ? found : (struct topics){found.status};
}

/* A bare name is never taken for a snapshot's, or a second `topic delete` would delete that too. */
static bool was_found(const struct cluster *cluster, const char *name, const struct topics *found)
{
    if (!succeeded(found->status) || found->count > 0)
        return found->count > 0;
    char *snapshot = snapshot_name(name);
    bool is_snapshot = strcmp(snapshot, name) == 0;
    struct topics namesake = is_snapshot ? (struct topics){0} : look_up(cluster, snapshot);
    if (namesake.count > 0)
        refuse("there is no topic \"%s\", but there is \"%s\"", printable(name).text,
               printable(snapshot).text);
    else
        refuse("there is no %s \"%s\"", is_snapshot ? "snapshot" : "topic", printable(name).text);
    free(namesake.items);
    free(snapshot);
    return false;
}

bool topic_exists(const struct cluster *cluster, const char *name)
{
    struct topics found = look_up(cluster, name);
    bool exists = found.status == CUTLOG_DAMAGED || was_found(cluster, name, &found);
    free(found.items);
    return exists;
}

static json_t *number_or_null(uint64_t number)
{
    return number ? json_integer((json_int_t)number) : json_null();
}

json_t *with_retention(json_t *object, cutlog_retention retention)
{
    if (retention.age_ms != CUTLOG_UNCHANGED)
        json_object_set_new(object, "retain_age_ms", number_or_null(retention.age_ms));
    if (retention.bytes != CUTLOG_UNCHANGED)
        json_object_set_new(object, "retain_bytes", number_or_null(retention.bytes));
    return object;
}

static json_t *topic_as_json(const cutlog_topic *topic)
{
    struct time_text oldest = format_time(topic->oldest), newest = format_time(topic->newest);
    json_t *object =
        json_pack("{ss sb sI sI sI sI so so ss? ss?}", "topic", topic->name, "snapshot",
                  topic->is_snapshot, "records", (json_int_t)topic->records, "bytes",
                  (json_int_t)topic->bytes, "archived_records", (json_int_t)topic->archived_records,
                  "archived_bytes", (json_int_t)topic->archived_bytes, "first",
                  number_or_null(topic->first), "last", number_or_null(topic->last), "oldest",
                  topic->first ? oldest.text : NULL, "newest", topic->first ? newest.text : NULL);
    return with_retention(object, topic->retention);
}

struct retention_text {
    char text[2 * sizeof(struct quantity_text) + sizeof ", "];
};

static struct retention_text describe_retention(cutlog_retention limits)
{
    struct retention_text out = {"all"};
    if (limits.age_ms || limits.bytes)
        snprintf(out.text, sizeof out.text, "%s%s%s",
                 limits.age_ms ? format_milliseconds(limits.age_ms).text : "",
                 limits.age_ms && limits.bytes ? ", " : "",
                 limits.bytes ? format_bytes(limits.bytes).text : "");
    return out;
}

/* The name is last, as it may be long. */
#define TOPIC_COLUMNS " %-11s %-11s %-21s %-16s %s\n"

static void print_row(const cutlog_topic *topic)
{
    printf("%-12" PRIu64 TOPIC_COLUMNS, topic->records, format_bytes(topic->bytes).text,
           format_bytes(topic->archived_bytes).text,
           topic->first ? format_time_briefly(topic->newest).text : "-",
           describe_retention(topic->retention).text, printable(topic->name).text);
}

static bool list(const struct cluster *cluster, bool with_system)
{
    struct topics found = look_up(cluster, NULL);
    if (!succeeded(found.status))
        return false;
    if (!cluster->flags.json)
        printf("%-12s" TOPIC_COLUMNS, "RECORDS", "SIZE", "ARCHIVED", "NEWEST", "KEEPS", "TOPIC");
    vector_each (topic, &found) {
        if (topic_is_system(topic->name) && !with_system)
            continue;
        if (cluster->flags.json)
            print_json(topic_as_json(topic));
        else
            print_row(topic);
    }
    free(found.items);
    return true;
}

static int run_list(int argc, char **argv)
{
    static const struct option options[] = {
        {"system", no_argument, NULL, 's'}, CLIENT_OPTIONS, {0}};
    struct cluster cluster = {0};
    bool with_system = false;
    while (next_option(argc, argv, options, &cluster.flags) != -1)
        with_system = true;
    expect_no_more_operands(argc, argv);
    return cluster_close(&cluster, cluster_open(&cluster) && list(&cluster, with_system));
}

static void print_details(const cutlog_topic *topic)
{
    printf("%-9s %s\n", topic->is_snapshot ? "snapshot" : "topic", printable(topic->name).text);
    printf("records   %" PRIu64 " (%s)\n", topic->records, format_bytes(topic->bytes).text);
    printf("archived  %" PRIu64 " (%s)\n", topic->archived_records,
           format_bytes(topic->archived_bytes).text);
    if (topic->first) {
        printf("first     position %" PRIu64 ", at %s\n", topic->first,
               format_time_briefly(topic->oldest).text);
        printf("last      position %" PRIu64 ", at %s\n", topic->last,
               format_time_briefly(topic->newest).text);
    }
    printf("keeps     %s\n", describe_retention(topic->retention).text);
}

static bool info(const struct cluster *cluster, const char *name)
{
    struct topics found = look_up(cluster, name);
    bool ok = was_found(cluster, name, &found);
    vector_each (topic, &found) {
        if (cluster->flags.json)
            print_json(topic_as_json(topic));
        else
            print_details(topic);
    }
    free(found.items);
    return ok;
}

static int run_info(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    const char *name = topic_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    return cluster_close(&cluster, cluster_open(&cluster) && info(&cluster, name));
}

#define SIZE_HELP                                                                                  \
    "Sizes count tags and framing, before compression and copies. Records that are not archived\n" \
    "yet are counted by reading them.\n"
#define JSON_HELP                                                                                  \
    "  --json               Print topic, snapshot, records, bytes, archived_records,\n"            \
    "                       archived_bytes, first, last, oldest, newest, retain_age_ms and\n"      \
    "                       retain_bytes\n"

const struct command topic_list_command = {
    "topic list", "Show the topics and snapshots",
    "Usage: cutlog topic list [OPTION]...\n"
    "\n"
    "Lists the snapshots, and the topics that have records or retention.\n" SIZE_HELP "\n"
    "  --system             Include the topics that start with $\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog topic list\n",
    run_list};

const struct command topic_info_command = {
    "topic info", "Show a topic's size, positions, times and retention",
    "Usage: cutlog topic info TOPIC [OPTION]...\n"
    "\n"
    "Fails if the topic has neither records nor retention.\n" SIZE_HELP "\n" JSON_HELP CLIENT_HELP
    "\n"
    "Examples:\n"
    "  cutlog topic info orders\n"
    "  cutlog topic info snapshots/monday --json\n",
    run_info};
