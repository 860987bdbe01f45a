#include "cli/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "client/cutlog.h"
#include "runtime/system.h"

#define POLL_PERIOD (10 * MILLISECOND)
#define SAFE_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:"

struct supervisor {
    const char *config_path;
    const struct layout *layout;
    char *program;
    pid_t *pids; /* By node. 0 once it has ended. */
    sigset_t signals, mask_before;
};

static pid_t spawn(const struct supervisor *supervisor, const char *directory)
{
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    /* However the supervisor ends, it leaves no node behind. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
        sigprocmask(SIG_SETMASK, &supervisor->mask_before, NULL);
        execl(supervisor->program, supervisor->program, "serve", "--config",
              supervisor->config_path, "--data", directory, NULL);
        perror(supervisor->program);
    }
    _exit(1);
}

static void print_word(const char *word)
{
    const char *quote = word[strspn(word, SAFE_IN_A_SHELL)] ? "'" : "";
    printf(" %s", quote);
    for (; *word; word++)
        printf(*word == '\'' ? "'\\%c'" : "%c", *word);
    fputs(quote, stdout);
}

static void report_end(const struct supervisor *supervisor, size_t node, int status)
{
    if (WIFSIGNALED(status))
        printf("node %zu was killed by signal %d. To restart it:\n ", node, WTERMSIG(status));
    else
        printf("node %zu exited with status %d. To restart it:\n ", node, WEXITSTATUS(status));
    const char *words[] = {
        supervisor->program,     "serve",  "--config",
        supervisor->config_path, "--data", supervisor->layout->nodes.items[node].directory};
    for (size_t i = 0; i < LENGTH(words); i++)
        print_word(words[i]);
    putchar('\n');
    fflush(stdout);
}

/* Returns a node that has ended, or -1. */
static int reap(struct supervisor *supervisor, int *status)
{
    for (size_t node = 0; node < supervisor->layout->nodes.count; node++) {
        if (supervisor->pids[node] > 0 && waitpid(supervisor->pids[node], status, WNOHANG) > 0) {
            supervisor->pids[node] = 0;
            return (int)node;
        }
    }
    return -1;
}

/* The pids tell our nodes from another cluster's on the same ports. */
static bool is_ready(const struct supervisor *supervisor)
{
    cutlog *log;
    cutlog_node *nodes = NULL;
    size_t count = 0;
    uint64_t tail;
    bool ready = cutlog_open(supervisor->layout->nodes.items[0].address,
                             &(cutlog_options){.timeout_ms = 250}, &log) == CUTLOG_OK &&
                 cutlog_nodes(log, &nodes, &count) == CUTLOG_OK &&
                 count == supervisor->layout->nodes.count;
    for (size_t i = 0; ready && i < count; i++)
        ready = nodes[i].pid == supervisor->pids[i];
    ready = ready && cutlog_tail(log, &tail) == CUTLOG_OK;
    free(nodes);
    cutlog_close(log);
    return ready;
}

static void print_ready(const struct layout *layout)
{
    printf("ready: CUTLOG_URL=");
    vector_each (node, &layout->nodes)
        printf("%s%s", node == layout->nodes.items ? "" : ",", node->address);
    putchar('\n');
    fflush(stdout);
}

static bool watch(struct supervisor *supervisor, struct error *error)
{
    struct timespec period = to_timespec(POLL_PERIOD);
    for (bool ready = false;;) {
        int signal = sigtimedwait(&supervisor->signals, NULL, ready ? NULL : &period);
        if (signal > 0 && signal != SIGCHLD)
            return true;
        int status;
        for (int node; (node = reap(supervisor, &status)) >= 0;) {
            if (!ready)
                return FAIL(error, ERROR_UNAVAILABLE, "node %d could not start", node);
            report_end(supervisor, (size_t)node, status);
        }
        if (!ready && is_ready(supervisor)) {
            ready = true;
            print_ready(supervisor->layout);
        }
    }
}

/* A node has nothing to save, and SIGKILL also ends one that is stopped or still recovering. */
static void stop_all(const struct supervisor *supervisor)
{
    for (size_t node = 0; node < supervisor->layout->nodes.count; node++)
        if (supervisor->pids[node] > 0)
            kill(supervisor->pids[node], SIGKILL);
    for (size_t node = 0; node < supervisor->layout->nodes.count; node++)
        if (supervisor->pids[node] > 0)
            waitpid(supervisor->pids[node], NULL, 0);
}

bool supervise(const char *config_path, const struct layout *layout, struct error *error)
{
    struct supervisor supervisor = {.config_path = config_path,
                                    .layout = layout,
                                    .program = realpath("/proc/self/exe", NULL),
                                    .pids = allocate_zeroed(layout->nodes.count, sizeof(pid_t))};
    static const int awaited[] = {SIGINT, SIGTERM, SIGCHLD};
    sigemptyset(&supervisor.signals);
    for (size_t i = 0; i < LENGTH(awaited); i++)
        sigaddset(&supervisor.signals, awaited[i]);
    sigprocmask(SIG_BLOCK, &supervisor.signals, &supervisor.mask_before);
    signal(SIGPIPE, SIG_IGN); /* A script may stop reading once it has seen "ready". */

    bool ok = supervisor.program != NULL;
    for (size_t node = 0; ok && node < layout->nodes.count; node++) {
        supervisor.pids[node] = spawn(&supervisor, layout->nodes.items[node].directory);
        ok = supervisor.pids[node] > 0;
    }
    ok = ok ? watch(&supervisor, error)
            : FAIL(error, ERROR_UNAVAILABLE, "cannot start a node: %s", strerror(errno));
    stop_all(&supervisor);
    free(supervisor.program);
    free(supervisor.pids);
    return ok;
}
