#include "cli/bench/append_load.h"

#include <semaphore.h>

#include "base/check.h"
#include "base/memory.h"
#include "base/random.h"
#include "cli/command.h"
#include "runtime/system.h"

#define PAYLOAD_POOL_BYTES MIB
#define TICK (100 * MICROSECOND)
#define LATENESS_MAX SECOND

/* Reading the clock for every record of an unlimited pipeline would cost as much as the append. */
enum { TIME_ONE_IN = 64 };

struct attempt {
    struct append_load *load;
    uint8_t *payloads;
    uint64_t start, deadline;
    sem_t lanes_ended;
};

struct sample {
    struct attempt *attempt;
    struct load_producer *producer;
    uint64_t due_at;
};

static uint8_t *make_payloads(size_t size)
{
    size_t words = (PAYLOAD_POOL_BYTES + size) / sizeof(uint64_t) + 1;
    uint64_t *pool = allocate_zeroed(words, sizeof *pool);
    struct random random = {system_random()};
    for (size_t i = 0; i < words; i++)
        pool[i] = random_next(&random);
    return (uint8_t *)pool;
}

static uint8_t *payload(const struct attempt *attempt, uint64_t number)
{
    return attempt->payloads + number * attempt->load->size % PAYLOAD_POOL_BYTES;
}

static bool send_record(const struct sample *from, uint64_t number, cutlog_done *done,
                        void *context)
{
    cutlog_record record = {.topic = LOAD_TOPIC,
                            .data = payload(from->attempt, number),
                            .size = from->attempt->load->size};
    return cutlog_append_async(from->producer->log, from->producer->shard, &record, 1, done,
                               context) == CUTLOG_OK;
}

/* One thread writes the counts, so they need no locked instruction. */
static void on_done(void *context, cutlog_status status, uint64_t position)
{
    struct load_producer *producer = context;
    if (status != CUTLOG_OK)
        return;
    uint64_t acknowledged = atomic_load_explicit(&producer->acknowledged, memory_order_relaxed);
    atomic_store_explicit(&producer->acknowledged, acknowledged + 1, memory_order_relaxed);
    atomic_store_explicit(&producer->last_position, position, memory_order_relaxed);
}

static uint64_t count_sample(const struct sample *sample, cutlog_status status, uint64_t position)
{
    uint64_t now = system_now();
    on_done(sample->producer, status, position);
    if (status == CUTLOG_OK)
        histogram_add(&sample->attempt->load->latencies, now - sample->due_at, 1);
    return now;
}

static void on_sample_done(void *context, cutlog_status status, uint64_t position)
{
    count_sample(context, status, position);
    free(context);
}

static bool send_sample(const struct sample *sample, uint64_t number)
{
    struct sample *kept = memcpy(NEW(struct sample), sample, sizeof *sample);
    bool ok = send_record(sample, number, on_sample_done, kept);
    if (!ok)
        free(kept);
    return ok;
}

static struct sample take_turn(struct attempt *attempt, uint64_t turn, uint64_t due_at)
{
    return (struct sample){attempt, &attempt->load->producers[turn % attempt->load->producer_count],
                           due_at};
}

static void run_flat_out(struct attempt *attempt)
{
    uint64_t stride = MAX(MIN(TIME_ONE_IN, 8 * KIB / MAX(attempt->load->size, 1)), 1);
    for (uint64_t turn = 0, now; (now = system_now()) < attempt->deadline; turn++) {
        struct sample sample = take_turn(attempt, turn, now);
        if (!send_sample(&sample, turn * stride))
            return;
        for (uint64_t i = 1; i < stride; i++)
            if (!send_record(&sample, turn * stride + i, on_done, sample.producer))
                return;
    }
}

/* An open loop: a record is timed from when it was due, however late it is sent. */
static void run_at_rate(struct attempt *attempt)
{
    system_sharpen_timers();
    for (uint64_t number = 0;; number++) {
        uint64_t now = system_now();
        uint64_t due_at =
            attempt->start + (uint64_t)((double)number * SECOND / (double)attempt->load->rate);
        if (due_at >= attempt->deadline || now >= attempt->deadline + LATENESS_MAX)
            return;
        if (due_at > now)
            system_sleep_until(round_up(due_at, TICK));
        struct stamp stamp = {attempt->load->run, due_at};
        memcpy(payload(attempt, number), &stamp, MIN(sizeof stamp, attempt->load->size));
        struct sample sample = take_turn(attempt, number, due_at);
        if (!send_sample(&sample, number))
            return;
    }
}

/* A lane has one append in flight, and makes the next when that is acknowledged. */
static void on_lane_done(void *context, cutlog_status status, uint64_t position)
{
    struct sample *lane = context;
    lane->due_at = count_sample(lane, status, position);
    if (lane->due_at >= lane->attempt->deadline || !send_record(lane, position, on_lane_done, lane))
        sem_post(&lane->attempt->lanes_ended);
}

static void run_lanes(struct attempt *attempt)
{
    size_t count = attempt->load->in_flight * attempt->load->producer_count, started = 0;
    struct sample *lanes = allocate_zeroed(count, sizeof *lanes);
    sem_init(&attempt->lanes_ended, 0, 0);
    for (; started < count; started++) {
        struct sample *lane = &lanes[started];
        *lane = take_turn(attempt, started, system_now());
        bool is_late =
            started >= attempt->load->producer_count && lane->due_at >= attempt->deadline;
        if (is_late || !send_record(lane, started, on_lane_done, lane))
            break;
    }
    while (started > 0)
        started -= sem_wait(&attempt->lanes_ended) == 0;
    sem_destroy(&attempt->lanes_ended);
    free(lanes);
}

bool append_load_run(struct append_load *load, uint64_t duration)
{
    CHECK(load->producer_count > 0);
    struct attempt attempt = {load, make_payloads(load->size)};
    memset(&load->latencies, 0, sizeof load->latencies);
    for (size_t i = 0; i < load->producer_count; i++)
        load->producers[i].acknowledged = 0;

    attempt.start = system_now();
    attempt.deadline = attempt.start + duration;
    (load->rate ? run_at_rate : load->in_flight ? run_lanes : run_flat_out)(&attempt);
    bool ok = true;
    for (size_t i = 0; i < load->producer_count; i++) {
        cutlog_status status = cutlog_flush(load->producers[i].log);
        ok = ok && succeeded(status);
    }
    load->seconds = (double)(MAX(system_now(), attempt.deadline) - attempt.start) / SECOND;
    free(attempt.payloads);
    return ok;
}

uint64_t append_load_acknowledged(const struct append_load *load)
{
    uint64_t total = 0;
    for (size_t i = 0; i < load->producer_count; i++)
        total += load->producers[i].acknowledged;
    return total;
}

uint64_t append_load_last_position(const struct append_load *load)
{
    uint64_t last = 0;
    for (size_t i = 0; i < load->producer_count; i++)
        last = MAX(last, (uint64_t)load->producers[i].last_position);
    return last;
}
