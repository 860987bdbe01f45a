#include "cli/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "client/cutlog.h"
#include "runtime/system.h"

#define POLL_PERIOD (10 * MILLISECOND)

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    /* A blocked signal arrives even if it is ignored, which would defeat nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

void supervisor_take_signals(void)
{
    sigset_t signals = awaited_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN); /* A script may stop reading once it has seen "ready". */
}

static bool leave_terminal(const char *log_path)
{
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return log >= 0 && dup2(log, STDERR_FILENO) >= 0 && setpgid(0, 0) == 0;
}

static pid_t spawn(const struct supervisor *supervisor, const char *directory)
{
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        (!supervisor->log_path || leave_terminal(supervisor->log_path))) {
        sigset_t signals = awaited_signals();
        sigprocmask(SIG_UNBLOCK, &signals, NULL);
        execl(supervisor->program, supervisor->program, "serve", "--data", directory,
              supervisor->config_path ? "--config" : NULL, supervisor->config_path, NULL);
        perror(supervisor->program);
    }
    _exit(1);
}

bool supervisor_start(struct supervisor *supervisor, uint32_t number, const char *directory,
                      const char *address, struct error *error)
{
    if (!supervisor->program)
        supervisor->program = realpath("/proc/self/exe", NULL);
    pid_t pid = supervisor->program ? spawn(supervisor, directory) : -1;
    if (pid < 0)
        return FAIL(error, ERROR_UNAVAILABLE, "cannot start a node: %s", strerror(errno));
    vector_push(&supervisor->children, (struct child){number, copy_string(directory), pid});
    char *before = supervisor->url;
    supervisor->url = before ? format_string("%s,%s", before, address) : copy_string(address);
    free(before);
    return true;
}

bool supervisor_sleep(struct supervisor *supervisor, uint64_t duration)
{
    sigset_t signals = awaited_signals();
    struct timespec period = to_timespec(duration);
    int signal = sigtimedwait(&signals, NULL, duration == NEVER ? NULL : &period);
    supervisor->is_interrupted |= signal > 0 && signal != SIGCHLD;
    return !supervisor->is_interrupted;
}

const struct child *supervisor_reap(struct supervisor *supervisor, int *status)
{
    vector_each (child, &supervisor->children) {
        if (child->pid > 0 && waitpid(child->pid, status, WNOHANG) > 0) {
            child->pid = 0;
            return child;
        }
    }
    return NULL;
}

static size_t count_running(const struct supervisor *supervisor)
{
    size_t count = 0;
    vector_each (child, &supervisor->children)
        count += child->pid > 0;
    return count;
}

/* The pids tell our nodes from another cluster's on the same ports. */
static bool is_ready(const struct supervisor *supervisor)
{
    cutlog *log;
    cutlog_node *nodes = NULL;
    size_t count = 0, ours = 0;
    uint64_t tail;
    bool ready =
        cutlog_open(supervisor->url, &(cutlog_options){.timeout_ms = 250}, &log) == CUTLOG_OK &&
        cutlog_nodes(log, &nodes, &count) == CUTLOG_OK;
    for (size_t i = 0; ready && i < count; i++)
        vector_each (child, &supervisor->children)
            ours += nodes[i].up && nodes[i].pid == child->pid;
    ready = ready && ours == count_running(supervisor) && cutlog_tail(log, &tail) == CUTLOG_OK;
    free(nodes);
    cutlog_close(log);
    return ready;
}

bool supervisor_await_ready(struct supervisor *supervisor, struct error *error)
{
    while (supervisor_sleep(supervisor, POLL_PERIOD)) {
        int status;
        for (const struct child *child; (child = supervisor_reap(supervisor, &status));)
            if (status != 0)
                return FAIL(error, ERROR_UNAVAILABLE, "node %u could not start", child->number);
        if (count_running(supervisor) == 0)
            return FAIL(error, ERROR_UNAVAILABLE, "none of the cluster's nodes is here to be run");
        if (is_ready(supervisor))
            return true;
    }
    return FAIL(error, ERROR_UNAVAILABLE, "interrupted");
}

/* A node has nothing to save, and SIGKILL also ends one that is stopped or still recovering. */
void supervisor_stop(struct supervisor *supervisor)
{
    vector_each (child, &supervisor->children)
        if (child->pid > 0)
            kill(child->pid, SIGKILL);
    vector_each (child, &supervisor->children) {
        if (child->pid > 0)
            waitpid(child->pid, NULL, 0);
        free(child->directory);
    }
    vector_free(&supervisor->children);
    free(supervisor->program);
    free(supervisor->url);
}
