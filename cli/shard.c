#include "cli/shard.h"

#include "cli/config.h"
#include "cli/listing.h"
#include "cli/units.h"
#include "reconfig/placement.h"

uint32_t count_open_shards(const struct layout *layout)
{
    uint32_t count = 0;
    vector_each (shard, &layout->shards)
        count += shard->state == SHARD_OPEN;
    return count;
}

bool shard_add(struct cluster *cluster, const uint32_t *servers, uint32_t aggregator)
{
    const struct layout *layout = &cluster->layout;
    uint32_t chosen[COPIES_MAX];
    if (!servers && !placement_choose(layout, NULL, chosen))
        return refuse("a shard needs %u storage nodes that are up, have room and are spread over "
                      "the fault domains. `cutlog status` shows which are",
                      layout->copies);
    return cluster_change(
        cluster, (struct msg_change){.kind = CHANGE_ADD_SHARD,
                                     .node = aggregator,
                                     .servers = {servers ? servers : chosen, layout->copies}});
}

bool shard_finalize(struct cluster *cluster, uint32_t shard)
{
    const struct layout *layout = &cluster->layout;
    /* With too few nodes up to choose from, the same servers are no worse than they were. */
    uint32_t servers[COPIES_MAX];
    if (!placement_choose(layout, NULL, servers))
        memcpy(servers, layout_shard(layout, shard)->servers, sizeof servers);
    uint32_t count = count_open_shards(layout) == 1 ? layout->copies : 0;
    return cluster_change(
        cluster,
        (struct msg_change){.kind = CHANGE_FINALIZE, .shard = shard, .servers = {servers, count}});
}

static void report(const struct cluster *cluster, uint32_t shard)
{
    const struct layout_shard *facts = layout_shard(&cluster->layout, shard);
    if (cluster->flags.json)
        print_json(shard_as_json(&cluster->layout, shard));
    else if (facts->state == SHARD_OPEN)
        printf("shard %u is open, on nodes %s\n", facts->number,
               list_servers(&cluster->layout, shard).text);
    else
        printf("shard %u is finalized\n", facts->number);
}

static void report_new_shards(const struct cluster *cluster, uint32_t numbers_before)
{
    for (uint32_t shard = 0; shard < cluster->layout.shards.count; shard++) {
        const struct layout_shard *facts = layout_shard(&cluster->layout, shard);
        if (facts->number >= numbers_before && facts->state == SHARD_OPEN)
            report(cluster, shard);
    }
}

/* By number. */
struct wanted_shard {
    uint32_t servers[COPIES_MAX];
    uint32_t server_count, aggregator;
};

static void servers_option(struct wanted_shard *wanted)
{
    wanted->server_count = 0;
    for (char *rest = optarg, *word; (word = strsep(&rest, ","));) {
        uint64_t number;
        if (!parse_number(word, &number) || number >= NODES_MAX)
            usage_error("--servers takes nodes' numbers such as 0,1,2, not \"%s\"", word);
        if (wanted->server_count == COPIES_MAX)
            usage_error("a shard has at most %d servers", COPIES_MAX);
        wanted->servers[wanted->server_count++] = (uint32_t)number;
    }
}

static bool add(struct cluster *cluster, const struct wanted_shard *wanted)
{
    const struct layout *layout = &cluster->layout;
    if (wanted->server_count && wanted->server_count != layout->copies)
        return refuse("with failures = %u and policy = %s, a shard has %u servers, not %u",
                      layout->failures, policy_name(layout->policy), layout->copies,
                      wanted->server_count);
    uint32_t servers[COPIES_MAX], aggregator = NO_NODE;
    for (uint32_t i = 0; i < wanted->server_count; i++)
        if (!cluster_find_node(cluster, wanted->servers[i], &servers[i]))
            return false;
    if (wanted->aggregator != NO_NODE &&
        !cluster_find_node(cluster, wanted->aggregator, &aggregator))
        return false;
    uint32_t numbers_before = layout_shard_numbers(layout);
    if (!shard_add(cluster, wanted->server_count ? servers : NULL, aggregator))
        return false;
    report_new_shards(cluster, numbers_before);
    return true;
}

static int run_add(int argc, char **argv)
{
    static const struct option options[] = {{"servers", required_argument, NULL, 's'},
                                            {"aggregator", required_argument, NULL, 'a'},
                                            CLIENT_OPTIONS,
                                            {0}};
    struct cluster cluster = {0};
    struct wanted_shard wanted = {.aggregator = NO_NODE};
    for (int option; (option = next_option(argc, argv, options, &cluster.flags)) != -1;) {
        if (option == 's')
            servers_option(&wanted);
        else
            wanted.aggregator = (uint32_t)number_option("aggregator", 0, NODES_MAX - 1);
    }
    expect_no_more_operands(argc, argv);
    return cluster_close(&cluster, cluster_open(&cluster) && add(&cluster, &wanted));
}

static bool finalize(struct cluster *cluster, uint32_t number)
{
    uint32_t shard = layout_find_shard(&cluster->layout, number);
    uint32_t numbers_before = layout_shard_numbers(&cluster->layout);
    if (shard == NO_SHARD)
        return refuse(number < numbers_before ? "shard %u is already finalized"
                                              : "there is no shard %u",
                      number);
    if (!shard_finalize(cluster, shard))
        return false;
    report(cluster, shard);
    report_new_shards(cluster, numbers_before);
    return true;
}

static int run_finalize(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    uint32_t number = (uint32_t)number_operand(argc, argv, "a shard's number", 0, INT32_MAX);
    expect_no_more_operands(argc, argv);
    return cluster_close(&cluster, cluster_open(&cluster) && finalize(&cluster, number));
}

static int run_list(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    expect_no_more_operands(argc, argv);
    bool ok = cluster_open(&cluster);
    if (ok && cluster.flags.json) {
        json_t *shards = shards_as_json(&cluster.layout);
        for (size_t i = 0; i < json_array_size(shards); i++)
            print_json(json_incref(json_array_get(shards, i)));
        json_decref(shards);
    } else if (ok) {
        print_shard_table(&cluster.layout);
    }
    return cluster_close(&cluster, ok);
}

#define JSON_HELP "  --json               Print each shard as `cutlog shard list --json` does\n"

const struct command shard_add_command = {
    "shard add", "Add a shard to a running cluster",
    "Usage: cutlog shard add [OPTION]...\n"
    "\n"
    "Appends and readers go on meanwhile. No data moves.\n"
    "\n"
    "  --servers N,...      Its nodes (default: those with the fewest shards, across domains)\n"
    "  --aggregator N       Where they report (default: the ordering leader)\n" JSON_HELP
        CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog shard add\n"
    "  cutlog shard add --servers 3,4,5\n",
    run_add};

const struct command shard_finalize_command = {
    "shard finalize", "Close a shard for good",
    "Usage: cutlog shard finalize N [OPTION]...\n"
    "\n"
    "Its records stay readable, and its producers go on in another shard. If it is the last that\n"
    "is open, a new one is opened in the same step.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog shard finalize 0\n",
    run_finalize};

const struct command shard_list_command = {
    "shard list", "Show the shards, and where their copies are",
    "Usage: cutlog shard list [OPTION]...\n"
    "\n"
    "A shard whose servers have changed is listed once for each stretch of positions. COPIES\n"
    "counts the servers that are up and, once it is closed, have all of it.\n"
    "\n"
    "  --json               Print shard, state, first, last, servers, aggregator, copies, "
    "copying\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog shard list\n",
    run_list};
