/* Runs one point: starts the real nodes, drives a load on them, and meters both sides. */
#include <inttypes.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/check.h"
#include "base/memory.h"
#include "cli/bench/emulator.h"
#include "cli/bench/scratch_cluster.h"
#include "cli/bench/sequencer.h"
#include "client/census.h"
#include "runtime/poller.h"
#include "runtime/system.h"

typedef SPAN(struct child) child_span;

/* Totals so far. A figure is the difference between two. */
struct reading {
    double seconds, cuts, reports, answers;
    double bytes_up, bytes_down, disk_bytes, cpu, own_cpu;
};

struct generator {
    struct network network;
    struct poller poller;
    child_span nodes; /* None if they are elsewhere. */
    bool is_sequencer;
    struct emulator emulator;
    struct sequencer_load sequencer;
};

static double cpu_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return NAN;
    return (double)used.tv_sec + (double)used.tv_nsec / SECOND;
}

static double disk_bytes(pid_t pid)
{
    static const char name[] = "write_bytes:";
    char *path = format_string("/proc/%d/io", pid), line[64];
    FILE *file = fopen(path, "re");
    double bytes = NAN;
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            bytes = strtod(line + strlen(name), NULL);
    if (file)
        fclose(file);
    free(path);
    return bytes;
}

static struct reading take_reading(const struct generator *generator)
{
    struct reading reading = {
        .seconds = (double)generator->network.clock.now / SECOND,
        .cuts = generator->is_sequencer ? NAN : (double)generator->emulator.slot,
        .reports = generator->is_sequencer ? NAN : (double)generator->emulator.reports,
        .answers = (double)generator->sequencer.answers,
        .bytes_up = (double)generator->network.bytes_sent,
        .bytes_down = (double)generator->network.bytes_received,
        .own_cpu = cpu_seconds(getpid())};
    reading.cpu = reading.disk_bytes = generator->nodes.count > 0 ? 0 : NAN;
    vector_each (node, &generator->nodes) {
        reading.cpu += cpu_seconds(node->pid);
        reading.disk_bytes += disk_bytes(node->pid);
    }
    return reading;
}

static struct cuts_figures compare(const struct generator *generator,
                                   const struct schedule *schedule, struct reading from)
{
    struct reading to = take_reading(generator);
    struct percentiles latency = histogram_percentiles(&schedule->latencies);
    double seconds = to.seconds - from.seconds, cuts = to.cuts - from.cuts;
    double writes = generator->is_sequencer ? to.answers - from.answers
                                            : (double)emulator_records(&generator->emulator);
    return (struct cuts_figures){.cuts_per_s = cuts / seconds,
                                 .reports_per_s = (to.reports - from.reports) / seconds,
                                 .writes_per_s = writes / seconds,
                                 .p50_us = latency.p50_us,
                                 .p99_us = latency.p99_us,
                                 .bytes_up_per_cut = (to.bytes_up - from.bytes_up) / cuts,
                                 .bytes_down_per_cut = (to.bytes_down - from.bytes_down) / cuts,
                                 .disk_bytes_per_cut = (to.disk_bytes - from.disk_bytes) / cuts,
                                 .cpu_us_per_cut = (to.cpu - from.cpu) * 1e6 / cuts,
                                 .cpu_cores = (to.cpu - from.cpu) / seconds,
                                 .generator_cores = (to.own_cpu - from.own_cpu) / seconds};
}

static void advance(void *owner)
{
    struct generator *generator = owner;
    if (generator->is_sequencer)
        sequencer_load_advance(&generator->sequencer);
    else
        emulator_advance(&generator->emulator);
}

static bool drive(struct generator *generator, const struct schedule *schedule, const bool *is_done,
                  const struct error *error, struct cuts_point *point)
{
    struct reading warm = {0};
    for (poller_settle(&generator->poller); !*is_done && !error->code;
         poller_settle(&generator->poller)) {
        if (warm.seconds == 0 && schedule->tick >= schedule->warm_tick) {
            warm = take_reading(generator);
            warm.seconds = (double)schedule_time_of(schedule, schedule->warm_tick) / SECOND;
        }
        poller_wait(&generator->poller);
        system_read_clock(&generator->network.clock);
        if (!poller_dispatch(&generator->poller))
            return false;
    }
    point->error = *error;
    if (!error->code && schedule->latencies.total == 0)
        error_set(&point->error, ERROR_INVALID, "there was nothing to time: raise --seconds");
    point->figures = compare(generator, schedule, warm);
    return true;
}

static bool generate(struct cuts_point *point, struct layout *layout, child_span nodes)
{
    struct generator *generator = NEW(struct generator);
    struct network *network = &generator->network;
    struct emulator *emulator = &generator->emulator;
    struct sequencer_load *sequencer = &generator->sequencer;
    *network = (struct network){.random = {system_random()},
                                .layout = layout,
                                .self = NO_NODE,
                                .advance = advance,
                                .owner = generator};
    generator->nodes = nodes;
    generator->is_sequencer = point->is_sequencer;
    system_read_clock(&network->clock);
    CHECK(poller_init(&generator->poller, network, &point->error));
    poller_take_signals(&generator->poller);

    bool goes_on;
    if (point->is_sequencer) {
        sequencer_load_init(sequencer, network, &point->setup);
        goes_on =
            drive(generator, &sequencer->schedule, &sequencer->is_done, &sequencer->error, point);
    } else {
        emulator_init(emulator, network, &point->setup);
        goes_on =
            drive(generator, &emulator->schedule, &emulator->is_done, &emulator->error, point);
    }
    network_close(network);
    poller_free(&generator->poller);
    emulator_free(emulator);
    sequencer_load_free(sequencer);
    free(generator);
    return goes_on;
}

bool cuts_run_locally(struct cuts_point *point)
{
    struct scratch_cluster scratch;
    struct config config;
    cuts_layout(&point->setup, &config.layout);
    bool goes_on =
        scratch_cluster_start(&scratch, &config, cuts_real_nodes(&point->setup), &point->error)
            ? generate(point, &config.layout, (child_span)SPAN_OF(&scratch.supervisor.children))
            : !scratch.supervisor.is_interrupted;
    if (!point->error.code && goes_on && point->figures.disk_bytes_per_cut == 0)
        fputs("cutlog: nothing reached a disk, so nothing was synced: set $TMPDIR to one\n",
              stderr);
    int status;
    if (!point->error.code && supervisor_reap(&scratch.supervisor, &status))
        error_set(&point->error, ERROR_UNAVAILABLE, "a real node ended during the run");
    if (point->error.code && goes_on)
        scratch_cluster_show_log(&scratch);
    scratch_cluster_remove(&scratch);
    layout_free(&config.layout);
    return goes_on;
}

bool cuts_run_against(struct cuts_point *point, const char *url)
{
    struct layout layout = {0};
    uint32_t leader;
    bool goes_on = true;
    if (census_find_cluster(url, &layout, &leader, &point->error)) {
        cuts_describe(&layout, &point->setup);
        goes_on = generate(point, &layout, (child_span){0});
    } else {
        point->setup.shards = 0;
    }
    layout_free(&layout);
    return goes_on;
}

/* Nothing here has started a thread, so a fork will do. */
static pid_t spawn_sequencer(struct layout *layout)
{
    pid_t parent = getpid(), pid = fork();
    if (pid == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        sequencer_serve(layout);
    if (pid == 0)
        _exit(1);
    return pid;
}

bool cuts_run_sequencer(struct cuts_point *point)
{
    uint16_t port;
    if (!scratch_ports(1, &port, &point->error))
        return true;
    struct config config;
    config_for_local_cluster(&(struct local_cluster){"", .nodes = 1, .port = port}, &config);
    struct child sequencer = {.pid = spawn_sequencer(&config.layout)};
    bool goes_on = true;
    if (sequencer.pid < 0) {
        error_set(&point->error, ERROR_UNAVAILABLE, "cannot start the sequencer");
    } else {
        goes_on = generate(point, &config.layout, (child_span){&sequencer, 1});
        kill(sequencer.pid, SIGKILL);
        waitpid(sequencer.pid, NULL, 0);
    }
    layout_free(&config.layout);
    return goes_on;
}
