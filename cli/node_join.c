/* `cutlog node add` and `cutlog node replace`: each makes a member, and then its data directory. */
#include "base/memory.h"
#include "cli/advice.h"
#include "cli/cluster.h"
#include "cli/identity.h"
#include "runtime/system.h"
#include "wire/names.h"

static void report(const struct cluster *cluster, uint32_t id, bool replaces)
{
    const struct layout_node *node = &cluster->layout.nodes.items[id];
    char *command = advise_serve("cutlog", NULL, node->directory, node->facts.number);
    if (cluster->flags.json)
        print_json(json_pack("{si ss so? so?}", "id", node->facts.number, "address", node->address,
                             "data", json_string(node->directory), "command",
                             json_string(command)));
    else
        printf("node %u has been %s, at %s. To run it:\n  %s\n", node->facts.number,
               replaces ? "replaced" : "added", node->address, command);
    free(command);
}

static bool create_directory(const struct cluster *cluster, struct disk *disk,
                             const struct msg_change *change)
{
    const struct layout *layout = &cluster->layout;
    uint32_t id = 0;
    while (id < layout->nodes.count && layout_node(layout, id)->ticket != change->ticket)
        id++;
    if (id == layout->nodes.count)
        return refuse("the cluster accepted the node, but does not list it");

    struct error error;
    if (identity_create_member(disk, layout, id, &error)) {
        report(cluster, id, change->kind == CHANGE_REPLACE_NODE);
        return true;
    }
    uint32_t number = layout_node(layout, id)->number;
    char *command = advise_replace(layout, number, change->directory);
    failure("%s: %s. Node %u is a member now, so empty the directory and try again with:\n  %s",
            change->directory, error.message, number, command);
    free(command);
    return false;
}

/* The directory is checked and locked first, so that a mistake in it changes nothing. */
static bool join(struct cluster *cluster, struct msg_change change, const char *directory)
{
    struct posix_disk disk;
    struct error error;
    char *absolute = identity_reserve(&disk, directory, &error);
    if (!absolute)
        return refuse("%s", error.message);
    change.directory = absolute;
    change.ticket = system_random() | 1;
    bool ok = cluster_change(cluster, change) && create_directory(cluster, &disk.disk, &change);
    posix_disk_close(&disk);
    free(absolute);
    return ok;
}

static uint32_t roles_option(void)
{
    uint32_t roles = 0;
    struct error error;
    for (char *rest = optarg, *name; (name = strsep(&rest, ","));)
        if (!parse_role(name, &roles, &error))
            usage_error("%s", error.message);
    return roles;
}

static const char *domain_option(void)
{
    struct error error;
    if (!name_is_valid("domain", optarg, &error))
        usage_error("%s", error.message);
    return optarg;
}

static int run_add(int argc, char **argv)
{
    static const struct option options[] = {{"data", required_argument, NULL, 'd'},
                                            {"roles", required_argument, NULL, 'r'},
                                            {"domain", required_argument, NULL, 'D'},
                                            CLIENT_OPTIONS,
                                            {0}};
    struct cluster cluster = {0};
    struct msg_change change = {.kind = CHANGE_ADD_NODE, .value = ROLE_STORAGE};
    const char *directory = NULL;
    for (int option; (option = next_option(argc, argv, options, &cluster.flags)) != -1;) {
        if (option == 'd')
            directory = optarg;
        else if (option == 'r')
            change.value = roles_option();
        else
            change.domain = domain_option();
    }
    const char *given = required_operand(argc, argv, "the new node's address");
    expect_no_more_operands(argc, argv);
    if (!directory)
        usage_error("--data is required");

    char *address = address_argument(given);
    change.address = address;
    bool ok = cluster_open(&cluster) && join(&cluster, change, directory);
    free(address);
    return cluster_close(&cluster, ok);
}

/* The cluster refuses to replace a node that it has not yet found to be down. */
static bool await_down(struct cluster *cluster, uint32_t node)
{
    if (cluster_node_answers(cluster, node))
        return refuse("node %u is up. To move a node, add another and remove this one",
                      layout_node(&cluster->layout, node)->number);
    uint64_t start = system_now();
    while (layout_node(&cluster->layout, node)->health != HEALTH_DOWN &&
           !cluster_has_waited(cluster, start))
        if (!cluster_poll(cluster))
            return false;
    return true;
}

static bool replace(struct cluster *cluster, uint32_t number, const char *directory,
                    struct msg_change change)
{
    return cluster_find_node(cluster, number, &change.node) && await_down(cluster, change.node) &&
           join(cluster, change,
                directory ? directory : cluster->layout.nodes.items[change.node].directory);
}

static int run_replace(int argc, char **argv)
{
    static const struct option options[] = {{"data", required_argument, NULL, 'd'},
                                            {"address", required_argument, NULL, 'a'},
                                            {"accept-loss", no_argument, NULL, 'L'},
                                            CLIENT_OPTIONS,
                                            {0}};
    struct cluster cluster = {0};
    struct msg_change change = {.kind = CHANGE_REPLACE_NODE};
    const char *directory = NULL, *given = NULL;
    for (int option; (option = next_option(argc, argv, options, &cluster.flags)) != -1;) {
        if (option == 'L')
            change.value = true;
        else
            *(option == 'd' ? &directory : &given) = optarg;
    }
    uint32_t number = node_operand(argc, argv);

    char *address = given ? address_argument(given) : NULL;
    change.address = address;
    bool ok = cluster_open(&cluster) && replace(&cluster, number, directory, change);
    free(address);
    return cluster_close(&cluster, ok);
}

#define JSON_HELP "  --json               Print id, address, data, and the command that runs it\n"

const struct command node_add_command = {
    "node add", "Add a node to a running cluster",
    "Usage: cutlog node add ADDRESS --data DIR [OPTION]...\n"
    "\n"
    "Run it on the new node's machine. It prepares DIR, and prints the node's number and the\n"
    "command that runs it. The node is then a spare, until a shard is added or needs a server.\n"
    "\n"
    "  --data DIR           The node's directory, which must be missing or empty\n"
    "  --roles ROLE,...     Any of storage, ordering and aggregator (default: storage)\n"
    "  --domain NAME        Shared by nodes that may fail together (default: one of its "
    "own)\n" JSON_HELP CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog node add 127.0.0.1:7603 --data cutlog-dev/node-3\n"
    "  cutlog node add 127.0.0.1:7604 --data /disk2/cutlog --roles storage,ordering --domain b\n",
    run_add};

const struct command node_replace_command = {
    "node replace", "Start a node afresh after it has lost its data",
    "Usage: cutlog node replace N [OPTION]...\n"
    "\n"
    "Run it on the node's machine, while the node is down. The old directory can never be used\n"
    "again. The new node keeps the number, roles and domain, and gets its copies from the others.\n"
    "\n"
    "  --data DIR           It must be missing or empty (default: the directory that it had)\n"
    "  --accept-loss        Even if it may have had the last copy of some records\n"
    "  --address ADDRESS    Overrides any configuration file (default: the address that it "
    "had)\n" JSON_HELP CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog node replace 2\n"
    "  cutlog node replace 2 --data /disk3/cutlog\n",
    run_replace};
