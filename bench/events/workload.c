/* Times one event store. STATE is a file that keeps what each aggregate should hold between runs.
 *
 *   fill   STATE WAY AGGREGATES EVENTS  Adds so many events to each aggregate, interleaved
 *   append STATE WAY WRITERS MS         Conditional appends, each to a random aggregate
 *   load   STATE WAY READERS MS         Reads of all of a random aggregate
 *   replay STATE WAY                    Reads every event in order */
#include "bench/events/workload.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/memory.h"
#include "cli/bench/histogram.h"
#include "runtime/system.h"

enum { UNCOUNTED_ONE_IN = 20 };

static struct known *aggregates;
static uint64_t aggregate_count, caller_count, counted_from, counted_until;
static struct histogram latencies;

/* With no count, the file's size gives it. */
static void map_state(const char *path, uint64_t count)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || (count && ftruncate(file, (off_t)(count * sizeof *aggregates)) != 0))
        give_up("%s: %m", path);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    aggregate_count = size / sizeof *aggregates;
    aggregates = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    if (aggregates == MAP_FAILED)
        give_up("%s: %m", path);
    close(file);
}

static struct known total(void)
{
    struct known sum = {0};
    for (uint64_t i = 0; i < aggregate_count; i++) {
        sum.version += aggregates[i].version;
        sum.checksums += aggregates[i].checksums;
    }
    return sum;
}

static void make_event(struct caller *caller, uint64_t aggregate)
{
    caller->known = &aggregates[aggregate];
    make_sample(&caller->sample, aggregate, &caller->draws);
}

static void note_event(const struct caller *caller, uint64_t number)
{
    caller->known->version++;
    caller->known->number = number;
    caller->known->checksums += checksum(0, caller->sample.data, caller->sample.size);
}

static bool begin_call(struct caller *caller)
{
    caller->sent_at = system_now();
    return caller->sent_at < counted_until;
}

static void end_call(const struct caller *caller)
{
    uint64_t now = system_now();
    if (now >= counted_from && now < counted_until)
        histogram_add(&latencies, now - caller->sent_at, 1);
}

/* Writers have aggregates of their own, so every condition should hold. */
bool begin_append(struct caller *caller)
{
    uint64_t row = random_below(&caller->draws, aggregate_count / caller_count);
    make_event(caller, row * caller_count + caller->id);
    return begin_call(caller);
}

void end_append(struct caller *caller, uint64_t number)
{
    note_event(caller, number);
    end_call(caller);
}

bool begin_load(struct caller *caller)
{
    uint64_t aggregate = random_below(&caller->draws, aggregate_count);
    caller->known = &aggregates[aggregate];
    name_stream(caller->sample.stream, aggregate);
    return begin_call(caller);
}

void count_event(struct tally *tally, uint64_t order, const void *data, size_t size)
{
    if (order <= tally->last)
        give_up("events came out of order");
    tally->last = order;
    tally->events++;
    tally->checksums += checksum(0, data, size);
}

static void expect_events(const struct tally *tally, struct known known)
{
    expect_count("events read", tally->events, known.version);
    expect_count("the sum of their checksums", tally->checksums, known.checksums);
}

void end_load(struct caller *caller, const struct tally *tally)
{
    expect_events(tally, *caller->known);
    end_call(caller);
}

/* Each pass gives every aggregate one event, in a new order. */
static void fill(struct caller *caller, uint64_t passes)
{
    uint64_t *order = allocate_zeroed(aggregate_count, sizeof *order);
    uint64_t head = total().version, start = system_now(), bytes = 0;
    caller->draws.state = head; /* So both stores get the same events. */
    for (uint64_t pass = 0; pass < passes; pass++) {
        for (uint64_t i = 0; i < aggregate_count; i++) {
            uint64_t other = random_below(&caller->draws, i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        for (uint64_t i = 0; i < aggregate_count; i++) {
            make_event(caller, order[i]);
            store_fill(caller, ++head);
            note_event(caller, head);
            bytes += caller->sample.size;
        }
    }
    store_end_fill(caller, head);
    free(order);
    print_figure("seconds", seconds_since(start));
    print_figure("bytes", (double)bytes);
}

static void time_loop(void (*loop)(struct caller *, size_t), struct caller *callers, uint64_t ms)
{
    counted_from = system_now() + ms * MILLISECOND / UNCOUNTED_ONE_IN;
    counted_until = counted_from + ms * MILLISECOND;
    loop(callers, caller_count);
    struct percentiles found = histogram_percentiles(&latencies);
    print_figure("rate", (double)latencies.total * 1e3 / (double)ms);
    print_figure("p50", found.p50_us / 1e3);
    print_figure("p99", found.p99_us / 1e3);
}

/* A store that ignored conditions would otherwise pass. */
static void expect_conflict(struct caller *caller)
{
    make_event(caller, 0);
    struct known stale = {aggregates->version - 1, aggregates->number - 1};
    caller->known = &stale;
    bool is_refused = store_refuses(caller);
    caller->known = NULL;
    if (!is_refused)
        give_up("an append that missed its aggregate's last event was stored");
}

static void replay(struct caller *caller)
{
    struct tally tally = {0};
    uint64_t start = system_now();
    store_replay(caller, &tally);
    print_figure("rate", (double)tally.events / seconds_since(start));
    expect_events(&tally, total());
}

int main(int argc, char **argv)
{
    bool fills = is_command(argc, argv, "fill", 4), appends = is_command(argc, argv, "append", 4),
         loads = is_command(argc, argv, "load", 4);
    if (!fills && !appends && !loads && !is_command(argc, argv, "replay", 2))
        give_up("See the top of bench/events/workload.c for the arguments.");
    map_state(argv[2], fills ? number_in(argv[4]) : 0);
    caller_count = appends || loads ? number_in(argv[4]) : 1;
    if (caller_count == 0 || caller_count > aggregate_count)
        give_up("there must be a caller, and an aggregate for each");
    struct caller *callers = allocate_zeroed(caller_count, sizeof *callers);
    for (uint64_t id = 0; id < caller_count; id++)
        callers[id] = (struct caller){.id = id, .draws = {system_random()}};
    system_raise_file_limit();
    store_connect(argv[3], callers, caller_count);
    if (fills)
        fill(callers, number_in(argv[5]));
    else if (appends || loads)
        time_loop(appends ? store_append : store_load, callers, number_in(argv[5]));
    else
        replay(callers);
    if (appends)
        expect_conflict(callers);
    store_disconnect(callers, caller_count);
    free(callers);
    return 0;
}
