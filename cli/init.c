#include "cli/command.h"
#include "cli/identity.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'}, HELP_OPTION, {0}};
    const char *path = NULL;
    while (next_option(argc, argv, options, NULL) != -1)
        path = optarg;
    expect_no_more_operands(argc, argv);
    if (!path)
        usage_error("--config is required");

    struct config config;
    struct error error;
    bool ok = config_load(path, &config, &error) && identity_create_cluster(&config, &error);
    if (ok)
        vector_each (node, &config.layout.nodes)
            printf("node %td: %s\n", node - config.layout.nodes.items, node->directory);
    layout_free(&config.layout);
    return ok ? finish_output(EXIT_DONE) : failure("%s", error.message);
}

const struct command init_command = {
    "init", "Create the cluster that a configuration file describes",
    "Usage: cutlog init --config FILE\n"
    "\n"
    "Gives each node's data directory its identity. Run it once: it refuses if any of them holds\n"
    "anything. `cutlog dev`, and `cutlog serve` with no configuration, do this themselves.\n"
    "\n"
    "Example:\n"
    "  cutlog init --config cutlog.conf\n"
    "  cutlog serve --config cutlog.conf --node 0\n",
    run};
