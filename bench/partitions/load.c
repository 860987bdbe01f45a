/* Appends to the event stores PREFIX0, PREFIX1 and so on, at $CUTLOG_URL, until its input ends.
 *
 *   bench_load run PREFIX STORES WRITERS STORED
 *
 * It first stores STORED events, then prints a line, and then keeps one conditional append in
 * flight for each writer. At the end it checks the stores' heads, and writes every call as three
 * native 64-bit numbers: when it was sent and answered on the monotonic clock, and its status. */
#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/vector.h"
#include "bench/driver.h"
#include "bench/events/sample.h"
#include "runtime/system.h"

enum { STREAM_EVENTS = 100, FILL_BATCH = 500, START_SECONDS = 30 };

struct store {
    char *name;
    uint64_t stored, in_doubt;
};

struct writer {
    struct store *store;
    struct random draws;
    uint64_t aggregate, version, sent_at;
};

struct timing {
    uint64_t sent_at, answered_at, status;
};

static cutlog *client;
static VECTOR(struct timing) timings;
static atomic_uint_fast64_t aggregates;
static atomic_bool is_over;
static sem_t finished;

static void fill(struct store *store, uint64_t count)
{
    static struct sample samples[FILL_BATCH];
    static const char *tags[FILL_BATCH];
    static cutlog_event events[FILL_BATCH];
    struct random draws = {system_random()};
    uint64_t streams = count / STREAM_EVENTS + 1, first = atomic_fetch_add(&aggregates, streams);
    while (store->stored < count) {
        cutlog_event_append append = {store->name, events, MIN(count - store->stored, FILL_BATCH)};
        for (size_t i = 0; i < append.count; i++) {
            make_sample(&samples[i], first + random_below(&draws, streams), &draws);
            tags[i] = samples[i].stream;
            events[i] =
                (cutlog_event){samples[i].type, samples[i].data, samples[i].size, &tags[i], 1};
        }
        expect(cutlog_append_events(client, &append, &store->stored), CUTLOG_OK);
    }
}

static cutlog_done on_answer;

static void send_next(struct writer *writer)
{
    if (writer->version == 0)
        writer->aggregate = aggregates++;
    struct sample sample;
    make_sample(&sample, writer->aggregate, &writer->draws);
    const char *tag = sample.stream;
    cutlog_event event = {sample.type, sample.data, sample.size, &tag, 1};
    cutlog_event_append append = {writer->store->name, &event, 1,
                                  .expectations = &(cutlog_expectation){tag, writer->version},
                                  .expectation_count = 1};
    writer->sent_at = system_now();
    expect(cutlog_append_events_async(client, &append, on_answer, writer), CUTLOG_OK);
}

static void on_answer(void *context, cutlog_status status, uint64_t head)
{
    (void)head;
    struct writer *writer = context;
    vector_push(&timings, (struct timing){writer->sent_at, system_now(), status});
    writer->store->stored += status == CUTLOG_OK;
    writer->store->in_doubt += status == CUTLOG_UNKNOWN;
    /* After a failure the version is not known, so the writer takes a new stream. */
    writer->version = status == CUTLOG_OK ? (writer->version + 1) % STREAM_EVENTS : 0;
    if (is_over)
        sem_post(&finished);
    else
        send_next(writer);
}

static void check_head(const struct store *store)
{
    cutlog_events *events;
    cutlog_event_read read = {store->name, .limit = 1};
    expect(cutlog_read_events(client, &read, &events), CUTLOG_OK);
    uint64_t head = cutlog_head(events);
    cutlog_close_events(events);
    if (head < store->stored || head > store->stored + store->in_doubt)
        give_up("%s has %" PRIu64 " events, but %" PRIu64 " were acknowledged", store->name, head,
                store->stored);
}

int main(int argc, char **argv)
{
    uint64_t store_count = is_command(argc, argv, "run", 4) ? number_in(argv[3]) : 0;
    if (store_count == 0)
        give_up("See the top of bench/partitions/load.c for the arguments.");
    uint64_t writer_count = number_in(argv[4]);
    struct store *stores = allocate_zeroed(store_count, sizeof *stores);
    struct writer *writers = allocate_zeroed(writer_count, sizeof *writers);
    sem_init(&finished, 0, 0);
    expect(cutlog_open(NULL, NULL, &client), CUTLOG_OK);
    for (uint64_t i = 0; i < store_count; i++) {
        stores[i].name = format_string("%s%" PRIu64, argv[2], i);
        fill(&stores[i], number_in(argv[5]) / store_count);
    }
    alarm(START_SECONDS); /* With more writers than the window holds, this would never end. */
    for (uint64_t i = 0; i < writer_count; i++) {
        writers[i] = (struct writer){&stores[i % store_count], {system_random()}};
        send_next(&writers[i]);
    }
    alarm(0);
    puts("running");
    fflush(stdout);

    while (getchar() != EOF)
        continue;
    is_over = true;
    while (writer_count > 0)
        writer_count -= sem_wait(&finished) == 0;
    for (uint64_t i = 0; i < store_count; i++) {
        check_head(&stores[i]);
        free(stores[i].name);
    }
    cutlog_close(client);
    free(writers);
    free(stores);
    return fwrite(timings.items, sizeof *timings.items, timings.count, stdout) != timings.count;
}
