#include "cli/bench/steady_load.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "cli/command.h"
#include "runtime/system.h"

#define TOPIC "failover"
/* Between two appends of a producer, and so the shortest pause that can be seen. */
#define APPEND_PERIOD (4 * MILLISECOND)

enum { TIMEOUT_MS = 10000 };

struct payload {
    uint64_t producer, sequence;
};

struct steady_producer {
    struct steady_load *load;
    size_t index;
    cutlog *log;
    _Atomic uint64_t sent;
    uint64_t sent_before_watch;

    /* Written by its client's thread. */
    _Atomic uint64_t acknowledged;
    uint64_t acknowledged_at, longest_pause;
};

struct steady_load {
    struct steady_producer *producers;
    size_t count;
    pthread_t pacer;
    atomic_bool is_watched, is_stopped;
};

static int place(void *context, const cutlog_record *records, size_t count, int shard_count)
{
    (void)records;
    (void)count;
    const struct steady_producer *producer = context;
    return (int)(producer->index % (size_t)shard_count);
}

static void on_done(void *context, cutlog_status status, uint64_t position)
{
    (void)position;
    struct steady_producer *producer = context;
    if (status != CUTLOG_OK)
        return;
    uint64_t now = system_now();
    if (producer->load->is_watched && producer->acknowledged > 0)
        producer->longest_pause = MAX(producer->longest_pause, now - producer->acknowledged_at);
    producer->acknowledged_at = now;
    producer->acknowledged++;
}

static bool send_next(struct steady_producer *producer)
{
    struct payload payload = {producer->index, producer->sent++};
    cutlog_record record = {.topic = TOPIC, .data = &payload, .size = sizeof payload};
    return cutlog_append_async(producer->log, CUTLOG_ANY_SHARD, &record, 1, on_done, producer) ==
           CUTLOG_OK;
}

/* It never waits for an acknowledgement, so a fault finds appends in flight. */
static void *pace(void *argument)
{
    struct steady_load *load = argument;
    while (!load->is_stopped) {
        uint64_t next = system_now() + APPEND_PERIOD;
        for (size_t i = 0; i < load->count; i++)
            if (!send_next(&load->producers[i]))
                load->is_stopped = true;
        system_sleep_until(next);
    }
    return NULL;
}

struct steady_load *steady_load_start(const char *url, size_t producers)
{
    struct steady_load *load = NEW(struct steady_load);
    load->producers = allocate_zeroed(producers, sizeof *load->producers);
    bool ok = true;
    while (ok && load->count < producers) {
        struct steady_producer *producer = &load->producers[load->count];
        producer->load = load;
        producer->index = load->count++;
        cutlog_options options = {
            .timeout_ms = TIMEOUT_MS, .place = place, .place_context = producer};
        ok = succeeded(cutlog_open(url, &options, &producer->log));
    }
    if (ok &&
        (pthread_create(&load->pacer, NULL, pace, load) == 0 || refuse("cannot start a thread")))
        return load;
    steady_load_free(load);
    return NULL;
}

void steady_load_watch(struct steady_load *load)
{
    load->is_watched = true;
    for (size_t i = 0; i < load->count; i++)
        load->producers[i].sent_before_watch = load->producers[i].sent;
}

bool steady_load_is_flowing(const struct steady_load *load)
{
    for (size_t i = 0; i < load->count; i++)
        if (load->producers[i].acknowledged <= load->producers[i].sent_before_watch)
            return load->is_stopped;
    return true;
}

bool steady_load_stop(struct steady_load *load, uint64_t *longest_pause)
{
    load->is_stopped = true;
    pthread_join(load->pacer, NULL);
    *longest_pause = 0;
    for (size_t i = 0; i < load->count; i++) {
        if (cutlog_flush(load->producers[i].log) != CUTLOG_OK)
            return refuse("producer %zu failed: %s", i, cutlog_error());
        *longest_pause = MAX(*longest_pause, load->producers[i].longest_pause);
    }
    return true;
}

static bool check_record(const struct steady_load *load, const cutlog_record *record,
                         uint64_t *seen)
{
    struct payload payload = {.producer = UINT64_MAX};
    if (record->size == sizeof payload)
        memcpy(&payload, record->data, sizeof payload);
    if (payload.producer >= load->count)
        return refuse("position %" PRIu64 " holds a record that nobody sent", record->position);
    uint64_t expected = seen[payload.producer]++;
    return payload.sequence == expected ||
           refuse("position %" PRIu64 " holds record %" PRIu64 " of producer %" PRIu64
                  ", where its record %" PRIu64 " was due",
                  record->position, payload.sequence, payload.producer, expected);
}

static bool read_back(const struct steady_load *load, cutlog_subscription *subscription,
                      uint64_t *seen)
{
    cutlog_record record;
    cutlog_status status;
    while ((status = cutlog_next(subscription, &record, TIMEOUT_MS)) == CUTLOG_OK)
        if (!check_record(load, &record, seen))
            return false;
    return status == CUTLOG_END ||
           refuse("cannot read back: %s", status == CUTLOG_TIMEOUT ? "no answer" : cutlog_error());
}

bool steady_load_verify(const struct steady_load *load, cutlog *log)
{
    cutlog_subscription *subscription;
    if (!succeeded(cutlog_subscribe(log, &(cutlog_query){.topic = TOPIC}, &subscription)))
        return false;
    uint64_t *seen = allocate_zeroed(load->count, sizeof *seen);
    bool ok = read_back(load, subscription, seen);
    for (size_t i = 0; ok && i < load->count; i++)
        if (seen[i] != load->producers[i].sent)
            ok = refuse("producer %zu sent %" PRIu64 " records, and the log has %" PRIu64, i,
                        (uint64_t)load->producers[i].sent, seen[i]);
    free(seen);
    cutlog_unsubscribe(subscription);
    return ok;
}

void steady_load_free(struct steady_load *load)
{
    for (size_t i = 0; i < load->count; i++)
        cutlog_close(load->producers[i].log);
    free(load->producers);
    free(load);
}
