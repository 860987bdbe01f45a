/* `cutlog dev`: chooses or reopens a local cluster, and leaves the running of it to dev_run.c. */
#include <errno.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/command.h"
#include "cli/dev_run.h"
#include "cli/identity.h"
#include "wire/address.h"

#define CONFIG_FILE "cutlog.conf"
#define CONFIG_HEADING "# Written by `cutlog dev`, and written again whenever it starts.\n"

enum { LOCAL_SHARDS_MAX = 256 };

/* What is not given is zero. */
struct request {
    struct local_cluster cluster;
    bool has_policy;
    struct tuning tuning;
    bool has_archive; /* Either of --archive and --no-archive. */
};

static void tuning_option(struct request *request, int option)
{
    struct tuning *tuning = &request->tuning;
    if (option == 'r')
        tuning->repair_delay = duration_option("repair-delay", INT64_MAX);
    else if (option == 'S')
        tuning->extent_size = bytes_option("extent-size", EXTENT_BYTES_MIN, EXTENT_BYTES_MAX);
    else if (option == 'A')
        tuning->extent_age = duration_option("extent-age", INT64_MAX);
    else if (option == 'D')
        tuning->archive_delay = duration_option("archive-delay", INT64_MAX);
    else if (option == 'M')
        tuning->partition_memory =
            bytes_option("partition-memory", PARTITION_MEMORY_MIN, TUNED_BYTES_MAX);
    else if (option == 'Z')
        tuning->split_size = bytes_option("split-size", SPLIT_BYTES_MIN, TUNED_BYTES_MAX);
    else if (option == 'L')
        tuning->split_load = number_option("split-load", 1, INT64_MAX);
    else
        tuning->archives_on_demand = option == '-';
    request->has_archive |= option == '-' || option == '+';
}

/* What is not given stays as the cluster last had it. */
static void tune(struct tuning *tuning, const struct request *request)
{
    const struct tuning *given = &request->tuning;
    if (given->repair_delay)
        tuning->repair_delay = given->repair_delay;
    if (given->extent_size)
        tuning->extent_size = given->extent_size;
    if (given->extent_age)
        tuning->extent_age = given->extent_age;
    if (given->archive_delay)
        tuning->archive_delay = given->archive_delay;
    if (given->partition_memory)
        tuning->partition_memory = given->partition_memory;
    if (given->split_size)
        tuning->split_size = given->split_size;
    if (given->split_load)
        tuning->split_load = given->split_load;
    if (request->has_archive)
        tuning->archives_on_demand = given->archives_on_demand;
}

static struct request parse_request(int argc, char **argv)
{
    static const struct option options[] = {{"data", required_argument, NULL, 'd'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"nodes", required_argument, NULL, 'n'},
                                            {"shards", required_argument, NULL, 's'},
                                            {"policy", required_argument, NULL, 'P'},
                                            {"repair-delay", required_argument, NULL, 'r'},
                                            {"extent-size", required_argument, NULL, 'S'},
                                            {"extent-age", required_argument, NULL, 'A'},
                                            {"archive-delay", required_argument, NULL, 'D'},
                                            {"partition-memory", required_argument, NULL, 'M'},
                                            {"split-size", required_argument, NULL, 'Z'},
                                            {"split-load", required_argument, NULL, 'L'},
                                            {"archive", no_argument, NULL, '+'},
                                            {"no-archive", no_argument, NULL, '-'},
                                            HELP_OPTION,
                                            {0}};
    struct request request = {.cluster = {.directory = "cutlog-dev", .port = DEFAULT_PORT}};
    for (int option; (option = next_option(argc, argv, options, NULL)) != -1;) {
        if (option == 'd')
            request.cluster.directory = optarg;
        else if (option == 'p')
            request.cluster.port = (uint16_t)number_option("port", 1, UINT16_MAX - LOCAL_NODES_MAX);
        else if (option == 'n')
            request.cluster.nodes = (uint32_t)number_option("nodes", 1, LOCAL_NODES_MAX);
        else if (option == 's')
            request.cluster.shards = (uint32_t)number_option("shards", 1, LOCAL_SHARDS_MAX);
        else if (option == 'P')
            request.cluster.policy = policy_option();
        else
            tuning_option(&request, option);
        request.has_policy |= option == 'P';
    }
    expect_no_more_operands(argc, argv);
    return request;
}

static bool is_our_file(const char *path, struct error *error)
{
    char line[sizeof CONFIG_HEADING] = "";
    FILE *file = fopen(path, "re");
    bool ours = file && fgets(line, sizeof line, file) && strcmp(line, CONFIG_HEADING) == 0;
    if (file)
        fclose(file);
    return ours ||
           FAIL(error, ERROR_INVALID,
                "%s was not written by `cutlog dev`: run its nodes with `cutlog serve --config`",
                path);
}

/* An existing cluster keeps its shape. Only its ports may move. */
static bool reopen(const struct request *request, const char *path, struct config *config,
                   struct error *error)
{
    const struct local_cluster *wanted = &request->cluster;
    if (!is_our_file(path, error) || !config_load(path, config, error))
        return false;
    struct layout *layout = &config->layout;
    if ((wanted->nodes && wanted->nodes != layout->nodes.count) ||
        (wanted->shards && wanted->shards != layout->shards.count) ||
        (request->has_policy && wanted->policy != layout->policy))
        return FAIL(error, ERROR_INVALID,
                    "%s holds a cluster made with --nodes %zu --shards %zu --policy %s. Leave "
                    "those options out to reopen it, or choose another --data",
                    wanted->directory, layout->nodes.count, layout->shards.count,
                    policy_name(layout->policy));
    vector_each (node, &layout->nodes) {
        free(node->address);
        node->address = format_string("127.0.0.1:%td", wanted->port + (node - layout->nodes.items));
    }
    return true;
}

static bool create(const struct request *request, const char *directory, struct config *config,
                   struct error *error)
{
    struct local_cluster cluster = request->cluster;
    if (!directory_is_empty(directory))
        return FAIL(error, ERROR_INVALID,
                    "%s is not empty, and has no " CONFIG_FILE ": choose another --data",
                    directory);
    cluster.directory = directory;
    cluster.nodes = cluster.nodes ? cluster.nodes : 3;
    config_for_local_cluster(&cluster, config);
    tune(&config->layout.tuning, request);
    return identity_create_cluster(config, error);
}

static bool save_config(struct disk *disk, const struct config *config, struct error *error)
{
    char *text = config_text(config);
    struct slice parts[] = {slice_borrow(CONFIG_HEADING, strlen(CONFIG_HEADING)),
                            slice_borrow(text, strlen(text))};
    bool ok = disk_save(disk, CONFIG_FILE, parts, LENGTH(parts), error);
    free(text);
    return ok;
}

static bool run_in(const struct request *request, struct disk *disk, const char *directory,
                   struct error *error)
{
    char *path = format_string("%s/" CONFIG_FILE, directory);
    struct config config = {0};
    bool ok = access(path, F_OK) == 0 ? reopen(request, path, &config, error)
                                      : create(request, directory, &config, error);
    tune(&config.layout.tuning, request);
    ok = ok && save_config(disk, &config, error) && dev_run(directory, path, &config, error);
    layout_free(&config.layout);
    free(path);
    return ok;
}

static int run(int argc, char **argv)
{
    struct request request = parse_request(argc, argv);
    const char *given = request.cluster.directory;
    struct posix_disk disk;
    struct error error;
    if (!make_directories(given, &error) || !posix_disk_open(&disk, given, &error))
        return failure("%s", error.message);
    char *directory = realpath(given, NULL);
    bool ok = directory ? run_in(&request, &disk.disk, directory, &error)
                        : disk_check(-errno, "find", given, &error);
    free(directory);
    posix_disk_close(&disk);
    return ok ? EXIT_DONE : failure("%s", error.message);
}

const struct command dev_command = {
    "dev", "Run a local cluster, with a process for each node",
    "Usage: cutlog dev [--data DIR] [--port 7600] [--nodes 3] [OPTION]...\n"
    "\n"
    "Prints a line that starts with \"ready\" once appends work, and runs until interrupted.\n"
    "A node that is killed stays down, and the command to restart it is printed. Nodes that\n"
    "`cutlog node add` has put in DIR/node-N are started with the rest when DIR is reopened.\n"
    "\n"
    "  --data DIR           Reopened if it holds a cluster (default: ./cutlog-dev)\n"
    "  --port PORT          Node i listens on PORT+i\n"
    "  --nodes N            Three or more survive the loss of one\n"
    "  --shards N           (default: as many as there are servers for, without sharing any)\n"
    "  --policy POLICY      mask (three servers a shard; the default), finalize or replace (two)\n"
    "  --repair-delay TIME  How long a node may be down before its copies are made elsewhere\n"
    "  --extent-size SIZE   Archive once this much waits (default: 1G)\n"
    "  --extent-age TIME    Or once a record has waited this long (default: 1h)\n"
    "  --archive-delay TIME Leave younger records in the hot log (default: 1m)\n"
    "  --no-archive         Archive only on `cutlog topic archive`, until --archive is given\n"
    "  --partition-memory SIZE\n"
    "                       For each node's event stores and tag index (default: 512M)\n"
    "  --split-size SIZE    Split a partition that is larger (default: 4G)\n"
    "  --split-load N       Or split or move one that gets more calls a second (default: 200)\n"
    "\n"
    "Examples:\n"
    "  cutlog dev\n"
    "  cutlog dev --data /tmp/six --port 7700 --nodes 6\n",
    run};
