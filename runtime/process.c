#include "runtime/process.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/check.h"
#include "base/memory.h"
#include "runtime/system.h"

enum { FILES_RESERVED = 512 };

void process_enter(struct process *process)
{
    pthread_mutex_lock(&process->lock);
    system_read_clock(&process->host.network.clock);
}

void process_leave(struct process *process)
{
    poller_settle(&process->poller);
    pthread_mutex_unlock(&process->lock);
}

__attribute__((format(printf, 2, 3))) static void note(struct host *host, const char *format, ...)
{
    char line[1024], stamp[32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    time_t now = (time_t)(system_wall() / (int64_t)SECOND);
    struct tm parts;
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &parts));
    fprintf(stderr, "%s node %" PRIu32 ": %s\n", stamp,
            CONTAINER_OF(host, struct process, host)->number, line);
}

static void retire(struct host *host)
{
    note(host, "stopping for good: it has been removed from the cluster, or replaced");
    _exit(0);
}

static void submit(struct host *host, enum lane lane, struct job *job)
{
    struct process *process = CONTAINER_OF(host, struct process, host);
    struct lane_queue *queue = &process->lanes[lane];
    process->jobs_submitted++;
    pthread_mutex_lock(&queue->lock);
    vector_push(&queue->jobs, job);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->filled);
}

static struct job *take_job(struct lane_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->jobs.count == 0)
        pthread_cond_wait(&queue->filled, &queue->lock);
    struct job *job = queue->jobs.items[0];
    vector_shift(&queue->jobs);
    pthread_mutex_unlock(&queue->lock);
    return job;
}

static void *work(void *argument)
{
    struct lane_queue *queue = argument;
    struct process *process = queue->process;
    struct error error;
    for (struct job *job = take_job(queue); job->run(job, &process->host, &error);
         job = take_job(queue)) {
        process_enter(process);
        job->done(job);
        process_leave(process);
    }
    note(&process->host, "stopping: %s", error.message);
    _exit(1);
}

void process_init(struct process *process, struct layout *layout, uint32_t self)
{

    signal(SIGPIPE, SIG_IGN);
    system_keep_heap_warm();

    *process = (struct process){.host = {.network = {.random = {system_random()},
                                                     .layout = layout,
                                                     .self = self,
                                                     .leader = NO_NODE},
                                         .submit = submit,
                                         .retire = retire,
                                         .note = note},
                                .lock = PTHREAD_MUTEX_INITIALIZER,

                                .number = layout_node(layout, self)->number};
    struct error error;
    CHECK(poller_init(&process->poller, &process->host.network, &error));
    poller_take_signals(&process->poller);
    /* Connections must leave enough files for the journals and the index. */
    size_t files = system_raise_file_limit();
    process->host.network.connections_max =
        MIN(CONNECTIONS_MAX, files - MIN(FILES_RESERVED, files / 2));
    system_read_clock(&process->host.network.clock);
    for (size_t i = 0; i < LANE_COUNT; i++)
        process->lanes[i] = (struct lane_queue){.process = process,
                                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                                .filled = PTHREAD_COND_INITIALIZER};
}

static void start_lanes(struct process *process)
{
    static const struct {
        const char *name;
        int threads;
    } lanes[LANE_COUNT] = {{"paxos-disk", 1},   {"storage-disk", 1}, {"reads", 4},
                           {"upkeep", 1},       {"extent-disk", 1},  {"compute", 2},
                           {"table-writes", 1}, {"table-reads", 4}};
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        for (int i = 0; i < lanes[lane].threads; i++) {
            pthread_t thread;
            CHECK(pthread_create(&thread, NULL, work, &process->lanes[lane]) == 0);
            pthread_setname_np(thread, lanes[lane].name);
            pthread_detach(thread);
        }
    }
}

/* Returns, with the lock held, when a signal asks it to stop. */
static void serve(struct process *process)
{
    uint64_t next_look = 0, jobs_seen = 0;
    while (poller_dispatch(&process->poller)) {
        bool looks = clock_every(&process->host.network.clock, &next_look, SECOND);
        bool is_idle = looks && jobs_seen == process->jobs_submitted;
        if (looks)
            jobs_seen = process->jobs_submitted;
        process_leave(process);
        if (is_idle)
            malloc_trim(0);
        poller_wait(&process->poller);
        process_enter(process);
    }
}

bool process_run(struct process *process, const char *address, void (*listening)(struct host *host),
                 struct error *error)
{
    process_enter(process);
    if (!poller_listen(&process->poller, address, error))
        return false;
    listening(&process->host);
    start_lanes(process);
    serve(process);
    return true;
}
