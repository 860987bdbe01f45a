#include "cli/scratch_cluster.h"

#include <errno.h>
#include <ftw.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/identity.h"
#include "runtime/system.h"

/* Below the ephemeral range, so that no outgoing connection takes one before its node does. */
enum { LOWEST_PORT = 30000, PORT_CHOICES = 2700, PORT_TRIES = 100 };

static bool port_is_free(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool is_free = bind(probe, (struct sockaddr *)&address, sizeof address) == 0;
    close(probe);
    return is_free;
}

static bool choose_ports(struct local_cluster *cluster, struct error *error)
{
    for (int tries = 0; tries < PORT_TRIES; tries++) {
        cluster->port = (uint16_t)(LOWEST_PORT + system_random() % PORT_CHOICES);
        uint32_t found = 0;
        while (found < cluster->nodes && port_is_free((uint16_t)(cluster->port + found)))
            found++;
        if (found == cluster->nodes)
            return true;
    }
    return FAIL(error, ERROR_UNAVAILABLE, "cannot find %u free ports in a row", cluster->nodes);
}

static bool make_directory(struct scratch_cluster *scratch, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *directory = format_string("%s/cutlog-XXXXXX", parent);
    if (!disk_check(mkdtemp(directory) ? 0 : -errno, "make a directory in", parent, error)) {
        free(directory);
        return false;
    }
    scratch->directory = directory;
    scratch->supervisor.log_path = scratch->log_path = format_string("%s/nodes.log", directory);
    return true;
}

bool scratch_cluster_start(struct scratch_cluster *scratch, enum policy policy, uint32_t nodes,
                           struct error *error)
{
    *scratch = (struct scratch_cluster){0};
    struct local_cluster cluster = {.nodes = nodes, .policy = policy};
    if (!choose_ports(&cluster, error) || !make_directory(scratch, error))
        return false;
    cluster.directory = scratch->directory;
    struct config config;
    config_for_local_cluster(&cluster, &config);
    bool ok = identity_create_cluster(&config, error);
    vector_each (node, &config.layout.nodes)
        ok = ok && supervisor_start(&scratch->supervisor, node->facts.number, node->directory,
                                    node->address, error);
    layout_free(&config.layout);
    return ok && supervisor_await_ready(&scratch->supervisor, error);
}

void scratch_cluster_show_log(const struct scratch_cluster *scratch)
{
    FILE *log = scratch->log_path ? fopen(scratch->log_path, "re") : NULL;
    if (!log)
        return;
    for (char line[1024]; fgets(line, sizeof line, log);)
        fputs(line, stderr);
    fclose(log);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void scratch_cluster_remove(struct scratch_cluster *scratch)
{
    enum { OPEN_DIRECTORIES_MAX = 8 };
    supervisor_stop(&scratch->supervisor);
    if (scratch->directory &&
        nftw(scratch->directory, remove_entry, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS) != 0)
        fprintf(stderr, "cutlog: cannot delete %s: %s\n", scratch->directory, strerror(errno));
    free(scratch->directory);
    free(scratch->log_path);
}
