/* The cluster of `cutlog dev` may have been reconfigured since its file was first written: some of
 * the file's nodes may be gone, and others may have joined. */
#include "cli/dev_run.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/advice.h"
#include "cli/identity.h"
#include "cli/supervisor.h"
#include "cli/units.h"
#include "client/admin.h"

#define NODE_PREFIX "node-"

static bool start_configured(struct supervisor *supervisor, const struct layout *layout,
                             struct error *error)
{
    vector_each (node, &layout->nodes) {
        if (directory_is_empty(node->directory))
            fprintf(stderr, "cutlog: going on without node %u: there is nothing in %s\n",
                    node->facts.number, node->directory);
        else if (!supervisor_start(supervisor, node->facts.number, node->directory, node->address,
                                   error))
            return false;
    }
    return true;
}

/* Whoever added it may be running it too, so it is no error if it cannot be opened. */
static bool start_added(struct supervisor *supervisor, const char *directory, struct error *error)
{
    struct posix_disk disk;
    struct identity identity;
    struct layout layout = {0};
    bool is_open = posix_disk_open(&disk, directory, error);
    bool is_known = is_open && identity_load(&disk.disk, directory, NULL, &identity, error) &&
                    identity_load_layout(&disk.disk, &identity, &layout, error);
    if (is_open)
        posix_disk_close(&disk);
    if (!is_known)
        fprintf(stderr, "cutlog: not starting %s: %s\n", directory, error->message);
    bool ok = !is_known || supervisor_start(supervisor, (uint32_t)identity.number, directory,
                                            layout.nodes.items[identity.node].address, error);
    layout_free(&layout);
    return ok;
}

static bool start_all_added(struct supervisor *supervisor, const char *directory, size_t configured,
                            struct error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, versionsort);
    bool ok = disk_check(count < 0 ? -errno : 0, "list", directory, error);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = format_string("%s/%s", directory, name);
        uint64_t number;
        if (ok && strncmp(name, NODE_PREFIX, strlen(NODE_PREFIX)) == 0 &&
            parse_number(name + strlen(NODE_PREFIX), &number) && number >= configured &&
            !directory_is_empty(path))
            ok = start_added(supervisor, path, error);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static void print_command(char *command)
{
    printf("  %s\n", command);
    fflush(stdout);
    free(command);
}

/* Only the cluster knows whether an empty directory is that of a member. */
static void report_lost_nodes(const struct layout *layout, const char *directory)
{
    size_t length = strlen(directory);
    vector_each (node, &layout->nodes) {
        if (node->facts.standing < NODE_LOST && strncmp(node->directory, directory, length) == 0 &&
            node->directory[length] == '/' && directory_is_empty(node->directory)) {
            printf("node %u has lost its data. To replace it:\n", node->facts.number);
            print_command(advise_replace(layout, node->facts.number, node->directory));
        }
    }
}

static void report_ready(const struct supervisor *supervisor, const char *directory)
{
    cutlog *log;
    struct layout layout = {0};
    uint64_t tail;
    if (cutlog_open(supervisor->url, &(cutlog_options){.timeout_ms = 1000}, &log) == CUTLOG_OK &&
        cutlog_tail(log, &tail) == CUTLOG_OK)
        admin_layout(log, &layout);
    cutlog_close(log);
    report_lost_nodes(&layout, directory);

    const char *before = "";
    printf("ready: CUTLOG_URL=%s", layout.nodes.count == 0 ? supervisor->url : "");
    vector_each (node, &layout.nodes) {
        if (node->facts.standing < NODE_LOST) {
            printf("%s%s", before, node->address);
            before = ",";
        }
    }
    putchar('\n');
    fflush(stdout);
    layout_free(&layout);
}

static void report_end(const struct supervisor *supervisor, const struct child *child, int status)
{
    if (WIFSIGNALED(status))
        printf("node %u was killed by signal %d. To restart it:\n", child->number,
               WTERMSIG(status));
    else if (status != 0)
        printf("node %u exited with status %d. To restart it:\n", child->number,
               WEXITSTATUS(status));
    else
        printf("node %u has stopped. Unless it has left the cluster, this restarts it:\n",
               child->number);
    print_command(advise_serve(supervisor->program, supervisor->config_path, child->directory,
                               child->number));
}

bool dev_run(const char *directory, const char *config_path, const struct config *config,
             struct error *error)
{
    struct supervisor supervisor = {.config_path = config_path};
    supervisor_take_signals();
    bool is_ready = start_configured(&supervisor, &config->layout, error) &&
                    start_all_added(&supervisor, directory, config->layout.nodes.count, error) &&
                    supervisor_await_ready(&supervisor, error);
    if (is_ready)
        report_ready(&supervisor, directory);
    while (is_ready && supervisor_sleep(&supervisor, NEVER)) {
        int status;
        for (const struct child *child; (child = supervisor_reap(&supervisor, &status));)
            report_end(&supervisor, child, status);
    }
    bool ok = supervisor.is_interrupted;
    supervisor_stop(&supervisor);
    return ok;
}
