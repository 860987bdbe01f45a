/* The workload on the cluster at $CUTLOG_URL. The ways:
 *
 *   shared    Asynchronous calls through one client
 *   separate  The same, with a client and so connections for each caller, all on one thread
 *   threads   Blocking appends through one client, with a thread for each caller */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "bench/events/workload.h"

#define STORE "bank"
enum { FILL_BATCH = 1000 };

static cutlog *client;
static bool uses_threads;
static sem_t finished;

void store_connect(const char *way, struct caller *callers, size_t count)
{
    bool is_separate = strcmp(way, "separate") == 0;
    uses_threads = strcmp(way, "threads") == 0;
    if (!is_separate && !uses_threads && strcmp(way, "shared") != 0)
        give_up("there is no way called \"%s\"", way);
    sem_init(&finished, 0, 0);
    expect(cutlog_open(NULL, NULL, &client), CUTLOG_OK);
    for (size_t i = 0; i < count; i++) {
        cutlog *own = client;
        if (is_separate)
            expect(cutlog_open_sibling(client, NULL, &own), CUTLOG_OK);
        callers[i].connection = own;
    }
}

void store_disconnect(struct caller *callers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (callers[i].connection != client)
            cutlog_close(callers[i].connection);
    cutlog_close(client);
}

static struct {
    struct sample samples[FILL_BATCH];
    const char *tags[FILL_BATCH];
    cutlog_event events[FILL_BATCH];
    size_t count, sent;
} batch;

static void await_finished(size_t count)
{
    while (count > 0)
        count -= sem_wait(&finished) == 0;
}

static void on_filled(void *context, cutlog_status status, uint64_t head)
{
    uint64_t *expected = context;
    expect(status, CUTLOG_OK);
    expect_count("the store's head", head, *expected);
    free(expected);
    sem_post(&finished);
}

static void send_batch(cutlog *log, uint64_t head)
{
    uint64_t *expected = NEW(uint64_t);
    *expected = head;
    cutlog_event_append append = {STORE, batch.events, batch.count};
    expect(cutlog_append_events_async(log, &append, on_filled, expected), CUTLOG_OK);
    batch.count = 0;
    batch.sent++;
}

void store_end_fill(const struct caller *caller, uint64_t head)
{
    if (batch.count > 0)
        send_batch(caller->connection, head);
    await_finished(batch.sent);
}

void store_fill(const struct caller *caller, uint64_t number)
{
    size_t at = batch.count++;
    struct sample *sample = &batch.samples[at];
    *sample = caller->sample;
    batch.tags[at] = sample->stream;
    batch.events[at] = (cutlog_event){sample->type, sample->data, sample->size, &batch.tags[at], 1};
    if (batch.count == FILL_BATCH)
        send_batch(caller->connection, number);
}

/* It blocks if there is no `done`. */
static cutlog_status append(struct caller *caller, cutlog_done *done, uint64_t *head)
{
    const struct sample *sample = &caller->sample;
    const char *tag = sample->stream;
    cutlog_event event = {sample->type, sample->data, sample->size, &tag, 1};
    cutlog_item of_aggregate = {.tags = &tag, .tag_count = 1};
    cutlog_condition unchanged = {{&of_aggregate, 1}, caller->known->number};
    cutlog_event_append request = {STORE, &event, 1, &unchanged};
    return done ? cutlog_append_events_async(caller->connection, &request, done, caller)
                : cutlog_append_events(caller->connection, &request, head);
}

bool store_refuses(struct caller *caller)
{
    return append(caller, NULL, NULL) == CUTLOG_CONFLICT;
}

static cutlog_done on_appended;

static void send_append(struct caller *caller)
{
    if (begin_append(caller))
        expect(append(caller, on_appended, NULL), CUTLOG_OK);
    else
        sem_post(&finished);
}

static void on_appended(void *context, cutlog_status status, uint64_t head)
{
    expect(status, CUTLOG_OK);
    end_append(context, head);
    send_append(context);
}

static void *append_blocking(void *caller)
{
    while (begin_append(caller)) {
        uint64_t head = 0;
        expect(append(caller, NULL, &head), CUTLOG_OK);
        end_append(caller, head);
    }
    sem_post(&finished);
    return NULL;
}

static void start_thread(struct caller *caller)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, append_blocking, caller) != 0)
        give_up("cannot start a thread");
    pthread_detach(thread);
}

static void run(void (*start)(struct caller *), struct caller *callers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        start(&callers[i]);
    await_finished(count);
}

void store_append(struct caller *callers, size_t count)
{
    run(uses_threads ? start_thread : send_append, callers, count);
}

static void count_all(cutlog_events *events, struct tally *tally, int timeout_ms)
{
    cutlog_event event;
    cutlog_status status;
    while ((status = cutlog_next_event(events, &event, timeout_ms)) == CUTLOG_OK)
        count_event(tally, event.number, event.data, event.size);
    expect(status, CUTLOG_END);
    cutlog_close_events(events);
}

static cutlog_read_done on_loaded;

static void send_load(struct caller *caller)
{
    cutlog_event_read read = {STORE, .stream = caller->sample.stream};
    if (begin_load(caller))
        expect(cutlog_read_events_async(caller->connection, &read, on_loaded, caller), CUTLOG_OK);
    else
        sem_post(&finished);
}

static void on_loaded(void *context, cutlog_status status, cutlog_events *events)
{
    struct tally tally = {0};
    expect(status, CUTLOG_OK);
    count_all(events, &tally, 0);
    end_load(context, &tally);
    send_load(context);
}

void store_load(struct caller *callers, size_t count)
{
    run(send_load, callers, count);
}

void store_replay(struct caller *caller, struct tally *tally)
{
    cutlog_events *events;
    expect(cutlog_read_events(caller->connection, &(cutlog_event_read){STORE}, &events), CUTLOG_OK);
    count_all(events, tally, -1);
}
