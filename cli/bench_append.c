/* Appends one record a call through the public API, as a program would, and counts what is
 * acknowledged. The clock runs from the first append to the last acknowledgement. */
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "cli/command.h"
#include "cli/histogram.h"
#include "runtime/system.h"

#define TOPIC "bench"
#define PAYLOAD_POOL_BYTES MIB
#define TRIM_PERIOD (100 * MILLISECOND)

/* Reading the clock for every record of an unlimited pipeline would cost as much as the append. */
enum { TIME_ONE_IN = 64 };

struct sample {
    struct bench *bench;
    uint64_t sent_at;
};

struct bench {
    cutlog *log;
    uint64_t size, duration, in_flight, retain;
    uint64_t deadline;
    uint8_t *payloads;
    atomic_bool has_failed;

    /* Written by the callbacks. */
    struct histogram latencies;
    _Atomic uint64_t acknowledged, last_position;
    sem_t lanes_ended, finished;
};

static cutlog_status send_record(struct bench *bench, uint64_t number, cutlog_done *done,
                                 void *context)
{
    cutlog_record record = {.topic = TOPIC,
                            .data = bench->payloads + number * bench->size % PAYLOAD_POOL_BYTES,
                            .size = bench->size};
    return cutlog_append_async(bench->log, CUTLOG_ANY_SHARD, &record, 1, done, context);
}

/* One thread writes the counts, so they need no locked instruction. */
static void on_done(void *context, cutlog_status status, uint64_t position)
{
    struct bench *bench = context;
    if (status != CUTLOG_OK)
        return;
    uint64_t acknowledged = atomic_load_explicit(&bench->acknowledged, memory_order_relaxed);
    atomic_store_explicit(&bench->acknowledged, acknowledged + 1, memory_order_relaxed);
    atomic_store_explicit(&bench->last_position, position, memory_order_relaxed);
}

static uint64_t count_sample(const struct sample *sample, cutlog_status status, uint64_t position)
{
    uint64_t now = system_now();
    on_done(sample->bench, status, position);
    if (status == CUTLOG_OK)
        histogram_add(&sample->bench->latencies, now - sample->sent_at);
    return now;
}

static void on_sample_done(void *context, cutlog_status status, uint64_t position)
{
    count_sample(context, status, position);
    free(context);
}

static void run_unlimited(struct bench *bench)
{
    uint64_t stride = MAX(MIN(TIME_ONE_IN, 8 * KIB / MAX(bench->size, 1)), 1);
    for (uint64_t number = 0, now; (now = system_now()) < bench->deadline;) {
        struct sample *sample = NEW(struct sample);
        *sample = (struct sample){bench, now};
        if (send_record(bench, number++, on_sample_done, sample) != CUTLOG_OK) {
            free(sample);
            return;
        }
        for (uint64_t i = 1; i < stride; i++)
            if (send_record(bench, number++, on_done, bench) != CUTLOG_OK)
                return;
    }
}

/* A lane has one append in flight, and makes the next when that is acknowledged. */
static void on_lane_done(void *context, cutlog_status status, uint64_t position)
{
    struct sample *lane = context;
    struct bench *bench = lane->bench;
    lane->sent_at = count_sample(lane, status, position);
    if (lane->sent_at >= bench->deadline ||
        send_record(bench, position, on_lane_done, lane) != CUTLOG_OK)
        sem_post(&bench->lanes_ended);
}

static void run_lanes(struct bench *bench)
{
    struct sample *lanes = allocate_zeroed(bench->in_flight, sizeof *lanes);
    size_t started = 0;
    for (; started < bench->in_flight; started++) {
        lanes[started] = (struct sample){bench, system_now()};
        if (lanes[started].sent_at >= bench->deadline ||
            send_record(bench, started, on_lane_done, &lanes[started]) != CUTLOG_OK)
            break;
    }
    while (started > 0)
        started -= sem_wait(&bench->lanes_ended) == 0;
    free(lanes);
}

/* Keeps at least `retain` bytes. Other writers' positions only make it keep less of ours, and it
 * never touches their topics. */
static void *trim_behind(void *argument)
{
    struct bench *bench = argument;
    uint64_t kept = bench->retain / MAX(bench->size, 1), trimmed = 1;
    for (;;) {
        struct timespec next = to_timespec(system_now() + TRIM_PERIOD);
        if (sem_clockwait(&bench->finished, CLOCK_MONOTONIC, &next) == 0)
            return NULL;
        uint64_t last = bench->last_position;
        if (last <= kept + trimmed)
            continue;
        trimmed = last - kept;
        if (cutlog_trim(bench->log, TOPIC, trimmed) != CUTLOG_OK) {
            bench->has_failed = failure("%s", cutlog_error());
            return NULL;
        }
    }
}

static void report(const struct bench *bench, double seconds, bool json)
{
    double rate = (double)bench->acknowledged / seconds;
    double p50 = (double)histogram_quantile(&bench->latencies, 0.5) / MICROSECOND;
    double p99 = (double)histogram_quantile(&bench->latencies, 0.99) / MICROSECOND;
    if (json)
        print_json(json_pack("{sf sf sf sf sI sf}", "records_per_s", rate, "bytes_per_s",
                             rate * (double)bench->size, "p50_us", p50, "p99_us", p99, "records",
                             (json_int_t)bench->acknowledged, "seconds", seconds));
    else
        printf("%" PRIu64 " records of %" PRIu64
               " bytes in %.1f s: %.0f records/s, %.1f MB/s, p50 %.0f us, p99 %.0f us\n",
               (uint64_t)bench->acknowledged, bench->size, seconds, rate,
               rate * (double)bench->size / 1e6, p50, p99);
}

static void fill_payloads(struct bench *bench)
{
    size_t words = (PAYLOAD_POOL_BYTES + bench->size) / sizeof(uint64_t) + 1;
    uint64_t *pool = allocate_zeroed(words, sizeof *pool);
    struct random random = {system_random()};
    for (size_t i = 0; i < words; i++)
        pool[i] = random_next(&random);
    bench->payloads = (uint8_t *)pool;
}

static int measure(struct bench *bench, bool json)
{
    pthread_t trimmer;
    bool trims = bench->retain > 0;
    sem_init(&bench->lanes_ended, 0, 0);
    sem_init(&bench->finished, 0, 0);
    if (trims && pthread_create(&trimmer, NULL, trim_behind, bench) != 0)
        return failure("cannot start a thread");

    uint64_t start = system_now();
    bench->deadline = start + bench->duration;
    (bench->in_flight ? run_lanes : run_unlimited)(bench);
    cutlog_status status = cutlog_flush(bench->log);
    double seconds = (double)(system_now() - start) / SECOND;
    sem_post(&bench->finished);
    if (trims)
        pthread_join(trimmer, NULL);
    if (status != CUTLOG_OK)
        return failure("%s", cutlog_error());
    if (bench->has_failed)
        return EXIT_FAILED;
    report(bench, seconds, json);
    return finish_output(EXIT_DONE);
}

static uint64_t seconds_option(void)
{
    char *end;
    double seconds = strtod(optarg, &end);
    if (*end || !(seconds > 0 && seconds <= 1e6))
        usage_error("--seconds takes a positive number, not \"%s\"", optarg);
    return (uint64_t)(seconds * SECOND);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"size", required_argument, NULL, 'b'},
                                            {"seconds", required_argument, NULL, 's'},
                                            {"in-flight", required_argument, NULL, 'i'},
                                            {"retain", required_argument, NULL, 'r'},
                                            CLIENT_OPTIONS,
                                            {0}};
    static struct bench bench = {.size = 128, .duration = 5 * SECOND};
    struct client_flags flags = {0};
    for (int option; (option = next_option(argc, argv, options, &flags)) != -1;) {
        if (option == 'b')
            bench.size = bytes_option("size", 0, RECORD_BYTES_MAX);
        else if (option == 's')
            bench.duration = seconds_option();
        else if (option == 'i')
            bench.in_flight = number_option("in-flight", 1, 10000000);
        else
            bench.retain = bytes_option("retain", 1, INT64_MAX);
    }
    expect_no_more_operands(argc, argv);
    bench.log = open_client(&flags);
    if (!bench.log)
        return EXIT_FAILED;
    fill_payloads(&bench);
    int status = measure(&bench, flags.json);
    cutlog_close(bench.log);
    free(bench.payloads);
    return status;
}

const struct command bench_append_command = {
    "bench append", "Measure durable appends",
    "Usage: cutlog bench append [OPTION]...\n"
    "\n"
    "Appends random bytes to the topic \"bench\", and counts only what is acknowledged. Without\n"
    "--retain the records stay, and a fast disk fills by gigabytes a second.\n"
    "\n"
    "  --size BYTES         Of each record (default: 128)\n"
    "  --seconds S          (default: 5)\n"
    "  --in-flight N        Records awaiting acknowledgement (default: as many as fit in 16 MiB)\n"
    "  --retain BYTES       Trim the topic behind the writer, to about this size\n"
    "  --json               Print records_per_s, bytes_per_s, p50_us and p99_us\n" CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog bench append --size 4K --retain 1G\n"
    "  cutlog bench append --in-flight 1 --json\n",
    run};
