#include "cli/bench/scratch_cluster.h"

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

bool scratch_ports(size_t count, uint16_t *first, struct error *error)
{
    for (int tries = 0; tries < PORT_TRIES; tries++) {
        *first = (uint16_t)(LOWEST_PORT + system_random() % PORT_CHOICES);
        size_t found = 0;
        while (found < count && port_is_free((uint16_t)(*first + found)))
            found++;
        if (found == count)
            return true;
    }
    return FAIL(error, ERROR_UNAVAILABLE, "cannot find %zu free ports in a row", count);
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

bool scratch_cluster_start(struct scratch_cluster *scratch, struct config *config, size_t count,
                           struct error *error)
{
    *scratch = (struct scratch_cluster){0};
    uint16_t port;
    if (!scratch_ports(count, &port, error) || !make_directory(scratch, error))
        return false;
    for (uint32_t i = 0; i < count; i++)
        layout_place_node(&config->layout, i, format_string("127.0.0.1:%u", port + i),
                          format_string("%s/node-%u", scratch->directory, i));
    bool ok = identity_create_cluster(config, error);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = supervisor_start(&scratch->supervisor, i, config->layout.nodes.items[i].directory,
                              config->layout.nodes.items[i].address, error);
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
