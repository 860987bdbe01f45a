/* The append benchmark's options and report, and the trimmer and follower beside its load. */
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "base/check.h"
#include "base/memory.h"
#include "cli/bench/append_load.h"
#include "cli/command.h"
#include "runtime/system.h"

#define TRIM_PERIOD (100 * MILLISECOND)

enum { PRODUCERS_MAX = 4096, IN_FLIGHT_MAX = 10000000, FOLLOWER_PATIENCE_MS = 100 };

struct bench {
    struct append_load load;
    uint64_t duration, warm_up, retain, threads;
    bool follows;

    cutlog *log; /* The trimmer's and the follower's. */
    cutlog_subscription *subscription;
    struct histogram deliveries;
    sem_t finished;
    atomic_bool has_failed;
};

/* Keeps at least `retain` bytes. Other writers' positions only make it keep less of ours, and it
 * never touches their topics. */
static void *trim_behind(void *argument)
{
    struct bench *bench = argument;
    uint64_t kept = bench->retain / MAX(bench->load.size, 1), trimmed = 1;
    for (;;) {
        struct timespec next = to_timespec(system_now() + TRIM_PERIOD);
        if (sem_clockwait(&bench->finished, CLOCK_MONOTONIC, &next) == 0)
            return NULL;
        uint64_t last = append_load_last_position(&bench->load);
        if (last <= kept + trimmed)
            continue;
        trimmed = last - kept;
        if (!succeeded(cutlog_trim(bench->log, LOAD_TOPIC, trimmed))) {
            bench->has_failed = true;
            return NULL;
        }
    }
}

static void time_delivery(struct bench *bench, const cutlog_record *record)
{
    struct stamp stamp = {0};
    memcpy(&stamp, record->data, MIN(sizeof stamp, record->size));
    if (stamp.run == bench->load.run)
        histogram_add(&bench->deliveries, system_now() - stamp.due_at, 1);
}

static void *follow(void *argument)
{
    struct bench *bench = argument;
    for (bool is_over = false;
         !is_over || (!bench->has_failed &&
                      bench->deliveries.total < append_load_acknowledged(&bench->load));) {
        cutlog_record record;
        cutlog_status status = cutlog_next(bench->subscription, &record, FOLLOWER_PATIENCE_MS);
        if (status == CUTLOG_OK) {
            time_delivery(bench, &record);
        } else if (status != CUTLOG_TIMEOUT) {
            bench->has_failed = !succeeded(status);
            break;
        }
        is_over = is_over || sem_trywait(&bench->finished) == 0;
    }
    return NULL;
}

static bool measure(struct bench *bench, uint64_t duration)
{
    pthread_t helpers[2];
    size_t count = 0;
    bench->load.run = system_random();
    memset(&bench->deliveries, 0, sizeof bench->deliveries);
    sem_init(&bench->finished, 0, 0);
    if (bench->retain)
        CHECK(pthread_create(&helpers[count++], NULL, trim_behind, bench) == 0);
    if (bench->follows)
        CHECK(pthread_create(&helpers[count++], NULL, follow, bench) == 0);
    if (!append_load_run(&bench->load, duration))
        bench->has_failed = true;
    for (size_t i = 0; i < count; i++)
        sem_post(&bench->finished);
    for (size_t i = 0; i < count; i++)
        pthread_join(helpers[i], NULL);
    sem_destroy(&bench->finished);
    return !bench->has_failed;
}

static void report(const struct bench *bench, bool json)
{
    const struct append_load *load = &bench->load;
    uint64_t records = append_load_acknowledged(load);
    double rate = (double)records / load->seconds, bytes = rate * (double)load->size;
    struct percentiles append = histogram_percentiles(&load->latencies);
    struct percentiles delivery = histogram_percentiles(&bench->deliveries);
    if (json) {
        print_json(json_pack("{sf sf sf sf so* so* sI sf}", "records_per_s", rate, "bytes_per_s",
                             bytes, "p50_us", append.p50_us, "p99_us", append.p99_us,
                             "delivery_p50_us", bench->follows ? json_real(delivery.p50_us) : NULL,
                             "delivery_p99_us", bench->follows ? json_real(delivery.p99_us) : NULL,
                             "records", (json_int_t)records, "seconds", load->seconds));
        return;
    }
    printf("%" PRIu64 " records of %" PRIu64
           " bytes in %.1f s: %.0f records/s, %.1f MB/s, p50 %.0f us, p99 %.0f us\n",
           records, load->size, load->seconds, rate, bytes / 1e6, append.p50_us, append.p99_us);
    if (bench->follows)
        printf("delivered to a follower: p50 %.0f us, p99 %.0f us\n", delivery.p50_us,
               delivery.p99_us);
}

static bool open_clients(struct bench *bench, const struct client_flags *flags)
{
    (void)system_raise_file_limit();
    bench->log = open_client(flags);
    if (!bench->log)
        return false;
    for (size_t i = 0; i < bench->load.producer_count; i++) {
        CHECK(bench->threads > 0);
        cutlog **opened = &bench->load.producers[i].log;
        if (i < bench->threads)
            *opened = open_client(flags);
        else
            succeeded(cutlog_open_sibling(bench->load.producers[i % bench->threads].log,
                                          &flags->options, opened));
        if (!*opened)
            return false;
        bench->load.producers[i].shard = bench->load.producer_count == 1
                                             ? CUTLOG_ANY_SHARD
                                             : (int)i % cutlog_shard_count(*opened);
    }
    uint64_t tail;
    return !bench->follows ||
           (succeeded(cutlog_tail(bench->log, &tail)) &&
            succeeded(cutlog_subscribe(
                bench->log, &(cutlog_query){.topic = LOAD_TOPIC, .from = tail + 1, .follow = true},
                &bench->subscription)));
}

static void parse_options(int argc, char **argv, struct bench *bench, struct client_flags *flags)
{
    static const struct option options[] = {{"size", required_argument, NULL, 'b'},
                                            {"seconds", required_argument, NULL, 's'},
                                            {"warm-up", required_argument, NULL, 'w'},
                                            {"in-flight", required_argument, NULL, 'i'},
                                            {"producers", required_argument, NULL, 'p'},
                                            {"threads", required_argument, NULL, 't'},
                                            {"rate", required_argument, NULL, 'a'},
                                            {"follow", no_argument, NULL, 'f'},
                                            {"retain", required_argument, NULL, 'r'},
                                            CLIENT_OPTIONS,
                                            {0}};
    struct append_load *load = &bench->load;
    for (int option; (option = next_option(argc, argv, options, flags)) != -1;) {
        if (option == 'b')
            load->size = bytes_option("size", 0, RECORD_BYTES_MAX);
        else if (option == 's')
            bench->duration = seconds_option("seconds", false);
        else if (option == 'w')
            bench->warm_up = seconds_option("warm-up", true);
        else if (option == 'i')
            load->in_flight = number_option("in-flight", 1, IN_FLIGHT_MAX);
        else if (option == 'p')
            load->producer_count = number_option("producers", 1, PRODUCERS_MAX);
        else if (option == 't')
            bench->threads = number_option("threads", 1, PRODUCERS_MAX);
        else if (option == 'a')
            load->rate = number_option("rate", 1, SECOND);
        else if (option == 'f')
            bench->follows = true;
        else
            bench->retain = bytes_option("retain", 1, INT64_MAX);
    }
    expect_no_more_operands(argc, argv);
    if (load->rate && load->in_flight)
        usage_error("--rate does not go with --in-flight: it sends however many are waiting");
    if (load->in_flight * load->producer_count > IN_FLIGHT_MAX)
        usage_error("at most %d records can be in flight in all", IN_FLIGHT_MAX);
    if (bench->follows && (!load->rate || load->size < sizeof(struct stamp)))
        usage_error("--follow needs --rate, and a --size of at least %zu", sizeof(struct stamp));
}

static int run(int argc, char **argv)
{
    static struct load_producer producers[PRODUCERS_MAX];
    static struct bench bench;
    struct client_flags flags = {0};
    bench.load.size = 128;
    bench.load.producers = producers;
    bench.load.producer_count = 1;
    bench.threads = (uint64_t)get_nprocs();
    bench.duration = 5 * SECOND;
    parse_options(argc, argv, &bench, &flags);

    bool ok = open_clients(&bench, &flags) && (!bench.warm_up || measure(&bench, bench.warm_up)) &&
              measure(&bench, bench.duration);
    if (ok)
        report(&bench, flags.json);
    cutlog_unsubscribe(bench.subscription);
    cutlog_close(bench.log);
    for (size_t i = 0; i < bench.load.producer_count; i++)
        cutlog_close(producers[i].log);
    return finish_output(ok ? EXIT_DONE : EXIT_FAILED);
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
    "  --warm-up S          Run for this long first, uncounted (default: 0)\n"
    "  --producers N        Clients, each with a connection, spread over the shards (default: 1)\n"
    "  --threads N          That they share (default: one for each processor)\n"
    "  --in-flight N        Records that each has awaiting acknowledgement (default: 16 MiB)\n"
    "  --rate N             Send this many records a second, and time each from when it was due\n"
    "  --follow             With --rate, also time their delivery to a reader\n"
    "  --retain BYTES       Trim the topic behind the writer, to about this size\n"
    "  --json               Print records_per_s, bytes_per_s, p50_us and p99_us, and with "
    "--follow\n"
    "                       delivery_p50_us and delivery_p99_us\n" CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog bench append --size 4K --retain 1G\n"
    "  cutlog bench append --producers 1000 --in-flight 1 --json\n"
    "  cutlog bench append --rate 50000 --follow\n",
    run};
