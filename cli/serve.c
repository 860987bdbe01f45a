#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/advice.h"
#include "cli/command.h"
#include "cli/identity.h"
#include "cli/node.h"
#include "runtime/process.h"
#include "runtime/reserve.h"
#include "runtime/rocks_kv.h"
#include "wire/address.h"

struct request {
    const char *config, *data, *listen;
    uint32_t number; /* NO_NODE until it is known. */
    uint16_t port;
};

/* It lives until the process exits, as do the threads that use it. */
static struct {
    struct request request;
    struct config config;
    struct posix_disk disk;
    char *directory;
    struct identity identity;
    struct layout layout;
    string_vector addresses;
    struct process process;
    struct node node;
} server;

static void parse_request(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"data", required_argument, NULL, 'd'},
                                            {"node", required_argument, NULL, 'n'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"listen", required_argument, NULL, 'l'},
                                            HELP_OPTION,
                                            {0}};
    *request = (struct request){.number = NO_NODE};
    for (int option; (option = next_option(argc, argv, options, NULL)) != -1;) {
        if (option == 'c')
            request->config = optarg;
        else if (option == 'd')
            request->data = optarg;
        else if (option == 'n')
            request->number = (uint32_t)number_option("node", 0, NODES_MAX - 1);
        else if (option == 'l')
            request->listen = address_argument(optarg);
        else
            request->port = (uint16_t)number_option("port", 1, UINT16_MAX);
    }
    expect_no_more_operands(argc, argv);
    if (request->config && request->port)
        usage_error("--port does not go with --config, as the file gives the addresses");
    if (!request->config && !request->data && request->number != NO_NODE)
        usage_error("--node needs --config or --data");
}

/* One who names a node expects a cluster to exist. */
static bool create_if_new(struct request *request, struct error *error)
{
    if (!request->data)
        request->data = "cutlog-data";
    if (request->number != NO_NODE || !directory_is_empty(request->data))
        return true;
    struct local_cluster cluster = {.directory = request->data,
                                    .nodes = 1,
                                    .port = request->port ? request->port : DEFAULT_PORT,
                                    .lone = true};
    struct config config;
    config_for_local_cluster(&cluster, &config);
    bool ok = identity_create_cluster(&config, error);
    layout_free(&config.layout);
    return ok;
}

static bool configure_from_file(struct request *request, struct error *error)
{
    if (!config_load(request->config, &server.config, error))
        return false;
    const struct layout *layout = &server.config.layout;
    if (request->data)
        return true;
    if (request->number == NO_NODE && layout->nodes.count > 1)
        usage_error("%s has %zu nodes: choose one with --node or --data", request->config,
                    layout->nodes.count);
    if (request->number == NO_NODE)
        request->number = 0;
    if (request->number < layout->nodes.count) {
        request->data = layout->nodes.items[request->number].directory;
        return true;
    }
    request->data = config_default_directory(request->config, request->number);
    if (directory_is_empty(request->data))
        usage_error("%s has no node %" PRIu32 ". For one that was added later, give --data",
                    request->config, request->number);
    return true;
}

static bool open_directory(struct request *request, struct error *error)
{
    struct identity *identity = &server.identity;
    if (!posix_disk_open(&server.disk, request->data, error) ||
        !identity_load(&server.disk.disk, request->data, request->config ? &server.config : NULL,
                       identity, error)) {
        if (error->code == ERROR_NOT_FOUND)
            error_set(error, ERROR_NOT_FOUND,
                      "%s is not a node's data directory. A new cluster needs an empty one and, "
                      "with --config, `cutlog init`",
                      request->data);
        return false;
    }
    if (request->number != NO_NODE && request->number != identity->number)
        return FAIL(error, ERROR_INVALID, "%s belongs to node %" PRIu64 ", not node %" PRIu32,
                    request->data, identity->number, request->number);
    request->number = (uint32_t)identity->number;

    server.directory = realpath(request->data, NULL);
    if (!server.directory)
        return disk_check(-errno, "find", request->data, error);
    return identity_load_layout(&server.disk.disk, identity, &server.layout, error) ||
           FAIL(error, error->code, "%s: %s", server.directory, error->message);
}

/* Valid until the layout is next replaced. */
static const char *own_address(void)
{
    return server.layout.nodes.items[server.identity.node].address;
}

static bool is_alone(void)
{
    size_t members = 0;
    vector_each (node, &server.layout.nodes)
        members += node->facts.standing < NODE_LOST;
    return members == 1 && layout_node(&server.layout, server.identity.node)->is_configured;
}

static bool gather_addresses(const struct request *request, struct error *error)
{
    vector_each (node, &server.config.layout.nodes)
        vector_push(&server.addresses, node->address);
    if (!request->port)
        return true;
    while (server.addresses.count < request->number)
        vector_push(&server.addresses, NULL);
    int host_length = (int)(strrchr(own_address(), ':') - own_address());
    vector_push(&server.addresses,
                format_string("%.*s:%u", host_length, own_address(), request->port));
    return is_alone() || strcmp(own_address(), vector_last(&server.addresses)) == 0 ||
           FAIL(error, ERROR_INVALID,
                "node %" PRIu32 " is known at %s, and --port moves only a cluster of one",
                request->number, own_address());
}

static bool choose_options(struct node_options *options, struct error *error)
{
    struct disk *disk = &server.disk.disk;
    struct disk_space space;
    if (!disk_check(disk->space(disk, &space), "measure", server.directory, error))
        return false;
    *options = node_tuned_options(server.identity.store, space.total,
                                  server.request.config ? &server.config.layout.tuning
                                                        : &server.layout.tuning);
    options->pid = (uint32_t)getpid();
    options->directory = server.directory;
    options->addresses = (string_span)SPAN_OF(&server.addresses);

    return true;
}

static bool open_index(struct host *host, uint64_t reserve_bytes, struct error *error)
{
    if (!reserve_make_room(host->disk, reserve_bytes, error))
        return false;
    char *path = format_string("%s/index", server.directory);
    host->index = rocks_kv_open(path, error);
    if (!host->index)
        error_set(error, ERROR_UNAVAILABLE, "%s. If %s is deleted, it is rebuilt from the journal",
                  error->message, path);
    free(path);
    return host->index != NULL;
}

static struct kv *open_tables(struct host *host, size_t memory, struct error *error)
{
    (void)host;
    char *path = format_string("%s/partitions", server.directory);
    struct kv *tables = rocks_kv_open_large(path, memory, error);
    free(path);
    return tables;
}

static void announce(struct host *host)
{
    host->note(host, "listening on %s, in cluster %016" PRIx64, server.request.listen,
               server.layout.cluster);
}

static bool serve(struct request *request, struct error *error)
{
    struct node_facts self = *layout_node(&server.layout, server.identity.node);
    struct host *host = &server.process.host;
    process_init(&server.process, &server.layout, server.identity.node);
    host->disk = &server.disk.disk;
    host->open_tables = open_tables;
    /* Before it listens, as its address may be another's by now. */
    if (self.standing >= NODE_LOST)
        host->retire(host);

    if (!gather_addresses(request, error))
        return false;
    struct node_options options;
    if (!choose_options(&options, error) ||
        ((self.roles & ROLE_STORAGE) && !open_index(host, options.storage.reserve_bytes, error)))
        return false;
    if (!node_open(&server.node, host, &options, error))
        return FAIL(error, error->code, "%s: %s", server.directory, error->message);

    if (!request->listen)
        request->listen = copy_string(own_address());
    return process_run(&server.process, request->listen, announce, error);
}

static uint32_t configured_number(const char *directory)
{
    char *absolute = realpath(directory, NULL);
    uint32_t number = NO_NODE;
    vector_each (node, &server.config.layout.nodes)
        if (strcmp(node->directory, absolute ? absolute : directory) == 0)
            number = node->facts.number;
    free(absolute);
    return number;
}

static void explain_replacement(const struct request *request)
{
    const struct layout *layout = request->config ? &server.config.layout : &server.layout;
    if (layout->nodes.count > 0 && layout->failures == 0)
        return;
    fputs("A node that has lost data cannot rejoin, as it has forgotten its votes. ", stderr);
    uint32_t number =
        request->number != NO_NODE ? request->number : configured_number(request->data);
    if (number == NO_NODE) {
        fputs("If this was one, `cutlog status` shows its number N for `cutlog node replace N`.\n",
              stderr);
        return;
    }
    char *command = advise_replace(layout, number, request->data);
    fprintf(stderr, "%s while the others are up:\n  %s\n",
            directory_is_empty(request->data) ? "Replace it"
                                              : "Move the directory aside, and replace the node",
            command);
    free(command);
}

static int run(int argc, char **argv)
{
    struct request *request = &server.request;
    parse_request(argc, argv, request);
    struct error error;
    if (!(request->config ? configure_from_file : create_if_new)(request, &error))
        return failure("%s", error.message);
    bool ok = open_directory(request, &error) && serve(request, &error);
    int status = ok ? EXIT_DONE : failure("%s", error.message);
    if (!ok && (error.code == ERROR_NOT_FOUND || error.code == ERROR_DAMAGED))
        explain_replacement(request);
    /* Stopping is a crash, so recovery is never the rare path. Destructors would race with threads.
     */
    _exit(status);
}

const struct command serve_command = {
    "serve", "Run one node",
    "Usage: cutlog serve [--config FILE] [--data DIR] [OPTION]...\n"
    "\n"
    "Runs the node whose directory is DIR. With no configuration, an empty DIR becomes a durable\n"
    "cluster of one. A node that has been removed or replaced says so, and exits with status 0.\n"
    "\n"
    "  --config FILE     Gives the nodes' addresses and directories. Run `cutlog init` first\n"
    "  --data DIR        The node's directory, which knows its node and cluster (default: the\n"
    "                    configured one, or ./cutlog-data)\n"
    "  --node N          The number of the node to run\n"
    "  --port PORT       For a cluster of one (default: the port that it had, or at first 7600)\n"
    "  --listen ADDRESS  Listen here, behind a proxy that has the node's own address\n"
    "\n"
    "Examples:\n"
    "  cutlog serve --data /var/lib/cutlog\n"
    "  cutlog serve --config cutlog.conf --node 2\n",
    run};
