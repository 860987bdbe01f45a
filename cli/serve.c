#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/identity.h"
#include "cli/node.h"
#include "runtime/posix_disk.h"
#include "runtime/process.h"
#include "runtime/rocks_kv.h"
#include "wire/address.h"

struct request {
    const char *config, *data;
    uint32_t node;
    uint16_t port;
};

/* It lives until the process exits, as do the threads that use it. */
static struct {
    struct config config;
    struct posix_disk disk;
    struct identity identity;
    struct process process;
    struct node node;
} server;

static struct request parse_request(int argc, char **argv)
{
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"data", required_argument, NULL, 'd'},
                                            {"node", required_argument, NULL, 'n'},
                                            {"port", required_argument, NULL, 'p'},
                                            HELP_OPTION,
                                            {0}};
    struct request request = {.node = NO_NODE};
    for (int option; (option = next_option(argc, argv, options, NULL)) != -1;) {
        if (option == 'c')
            request.config = optarg;
        else if (option == 'd')
            request.data = optarg;
        else if (option == 'n')
            request.node = (uint32_t)number_option("node", 0, NODES_MAX - 1);
        else
            request.port = (uint16_t)number_option("port", 1, UINT16_MAX);
    }
    expect_no_more_operands(argc, argv);
    if (request.config && request.port)
        usage_error("--port is for a cluster of one: with --config, the file gives the addresses");
    if (!request.config && request.node != NO_NODE)
        usage_error("--node needs --config");
    return request;
}

static bool configure_lone_node(struct request *request, struct error *error)
{
    if (!request->data)
        request->data = "cutlog-data";
    struct local_cluster cluster = {.directory = request->data,
                                    .nodes = 1,
                                    .port = request->port ? request->port : DEFAULT_PORT,
                                    .lone = true};
    config_for_local_cluster(&cluster, &server.config);
    return !directory_is_empty(request->data) || identity_create_cluster(&server.config, error);
}

static bool configure_from_file(struct request *request, struct error *error)
{
    if (!config_load(request->config, &server.config, error))
        return false;
    const struct layout *layout = &server.config.layout;
    if (request->node != NO_NODE && request->node >= layout->nodes.count)
        usage_error("%s has no node %" PRIu32, request->config, request->node);
    if (!request->data && request->node == NO_NODE && layout->nodes.count > 1)
        usage_error("%s has %zu nodes: choose one with --node or --data", request->config,
                    layout->nodes.count);
    if (!request->data)
        request->data = layout->nodes.items[request->node == NO_NODE ? 0 : request->node].directory;
    return true;
}

static bool open_directory(const struct request *request, struct error *error)
{
    struct identity *identity = &server.identity;
    if (!posix_disk_open(&server.disk, request->data, error) ||
        !identity_load(&server.disk.disk, request->data, &server.config, identity, error)) {
        if (error->code == ERROR_NOT_FOUND)
            error_set(error, ERROR_NOT_FOUND,
                      "%s is not a node's data directory. A new cluster needs an empty one and, "
                      "with --config, "
                      "`cutlog init`. A node that has lost its data cannot rejoin: it has "
                      "forgotten its votes",
                      request->data);
        return false;
    }
    if (request->node != NO_NODE && request->node != identity->node)
        return FAIL(error, ERROR_INVALID, "%s belongs to node %" PRIu32 ", not node %" PRIu32,
                    request->data, identity->node, request->node);

    struct layout *layout = &server.config.layout;
    char *absolute = realpath(request->data, NULL);
    if (!absolute)
        return disk_check(-errno, "find", request->data, error);
    free(layout->nodes.items[identity->node].directory);
    layout->nodes.items[identity->node].directory = absolute;
    layout->cluster = identity->cluster;
    return true;
}

static bool open_index(struct host *host, const char *directory, struct error *error)
{
    char *path = format_string("%s/index", directory);
    host->index = rocks_kv_open(path, error);
    if (!host->index)
        error_set(error, error->code, "%s. If %s is deleted, it is rebuilt from the journal",
                  error->message, path);
    free(path);
    return host->index != NULL;
}

static void announce(struct host *host)
{
    const struct layout *layout = host->network.layout;
    host->note(host, "listening on %s, in cluster %016" PRIx64,
               layout->nodes.items[host->network.self].address, layout->cluster);
}

static bool serve(struct error *error)
{
    const struct layout_node *self = &server.config.layout.nodes.items[server.identity.node];
    struct host *host = &server.process.host;
    process_init(&server.process, &server.config.layout, server.identity.node);
    host->disk = &server.disk.disk;
    if ((self->roles & ROLE_STORAGE) && !open_index(host, self->directory, error))
        return false;

    struct node_options options = node_default_options(server.identity.store);
    options.pid = (uint32_t)getpid();
    if (!node_open(&server.node, host, &options, error))
        return FAIL(error, error->code, "%s: %s", self->directory, error->message);
    return process_run(&server.process, announce, error);
}

static int run(int argc, char **argv)
{
    struct request request = parse_request(argc, argv);
    struct error error;
    bool ok = (request.config ? configure_from_file(&request, &error)
                              : configure_lone_node(&request, &error)) &&
              open_directory(&request, &error) && serve(&error);
    /* Stopping is a crash, so recovery is never the rare path. Destructors would race with threads.
     */
    _exit(ok ? EXIT_DONE : failure("%s", error.message));
}

const struct command serve_command = {
    "serve", "Run one node",
    "Usage: cutlog serve [--config FILE] [--data DIR] [--node N] [--port PORT]\n"
    "\n"
    "With no configuration, runs a durable cluster of one, and creates it if DIR is empty.\n"
    "\n"
    "  --config FILE  The cluster's configuration. Run `cutlog init` with it first\n"
    "  --data DIR     The node's directory, which knows which node it is (default: the\n"
    "                 configured one, or ./cutlog-data)\n"
    "  --node N       Which of the configured nodes to run\n"
    "  --port PORT    For a cluster of one (default: 7600)\n"
    "\n"
    "Examples:\n"
    "  cutlog serve --data /var/lib/cutlog\n"
    "  cutlog serve --config cutlog.conf --node 2\n",
    run};
