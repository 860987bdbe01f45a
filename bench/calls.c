/* Times libcutlog's calls against $CUTLOG_URL. Prints "name<TAB>value" lines.
 *
 *   bench_calls                           Fills an empty log, and times each call
 *   bench_calls position RECORDS          Times reads of one position, up to this
 *   bench_calls many-topics SCALE         Writes the topics in turn: the small ones 10 times, and
 *                                         the others SCALE times as often
 *   bench_calls small-topics FIRST COUNT  Reads some of the small ones */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "bench/driver.h"
#include "runtime/system.h"

enum { TOPICS = 100000, RECORDS = 2000000, POSITIONS = 1000 };
enum { SMALL_ONE_IN = 499, SMALL_RECORDS = 10, SMALL_SIZE = 256 };

static cutlog *client;
static struct random draws;
static uint64_t payload[(4 << 20) / sizeof(uint64_t)];
static uint64_t records_held = RECORDS;

static const char *topic_name(uint64_t number)
{
    static char name[32];
    snprintf(name, sizeof name, "topic/%u", (unsigned)(number % TOPICS));
    return name;
}

static void append_to(uint64_t topic, size_t size)
{
    cutlog_record record = {.topic = topic_name(topic), .data = payload, .size = size};
    expect(cutlog_append_async(client, CUTLOG_ANY_SHARD, &record, 1, NULL, NULL), CUTLOG_OK);
}

static void fill(void)
{
    uint64_t start = system_now();
    for (uint64_t i = 0; i < RECORDS; i++)
        append_to(i, 128);
    expect(cutlog_flush(client), CUTLOG_OK);
    printf("append to 100,000 topics in turn: M records/s\t%f\n",
           RECORDS * 1e3 / (double)(system_now() - start));
}

static void fill_many_topics(uint64_t scale)
{
    uint64_t records = 0;
    for (uint64_t pass = 0; pass < SMALL_RECORDS * scale; pass++) {
        for (uint64_t topic = 0; topic < TOPICS; topic++) {
            if (topic % SMALL_ONE_IN == 0 && pass % scale != 0)
                continue;
            for (size_t i = 0; i < SMALL_SIZE / sizeof *payload; i++)
                payload[i] = random_next(&draws);
            append_to(topic, SMALL_SIZE);
            records++;
        }
    }
    expect(cutlog_flush(client), CUTLOG_OK);
    printf("bytes\t%f\n", (double)records * SMALL_SIZE);
}

static void ask_tail(size_t unused)
{
    (void)unused;
    uint64_t tail;
    expect(cutlog_tail(client, &tail), CUTLOG_OK);
}

static void append_blocking(size_t size)
{
    cutlog_record record = {.topic = "blocking", .data = payload, .size = size};
    expect(cutlog_append(client, CUTLOG_ANY_SHARD, &record, 1, NULL), CUTLOG_OK);
}

static void read_positions(size_t count)
{
    uint64_t positions[POSITIONS];
    for (size_t i = 0; i < count; i++)
        positions[i] = 1 + random_below(&draws, records_held);
    cutlog_record *records;
    expect(cutlog_read(client, positions, count, &records), CUTLOG_OK);
    free(records);
}

static void read_some(cutlog_query query, size_t count, bool is_all)
{
    cutlog_subscription *subscription;
    cutlog_record record;
    expect(cutlog_subscribe(client, &query, &subscription), CUTLOG_OK);
    for (size_t i = 0; i < count; i++)
        expect(cutlog_next(subscription, &record, -1), CUTLOG_OK);
    if (is_all)
        expect(cutlog_next(subscription, &record, -1), CUTLOG_END);
    cutlog_unsubscribe(subscription);
}

static void read_topic(size_t count)
{
    read_some((cutlog_query){.topic = topic_name(random_next(&draws))}, count, false);
}

/* Each is read to its end, since finding that there is no more is part of the cost. */
static void read_small_topics(uint64_t first, uint64_t count)
{
    uint64_t start = system_now();
    for (uint64_t i = first; i < first + count; i++)
        read_some((cutlog_query){.topic = topic_name(i * SMALL_ONE_IN)}, SMALL_RECORDS, true);
    printf("seconds\t%f\n", (double)(system_now() - start) / SECOND);
}

static void read_page(size_t count)
{
    read_some((cutlog_query){.from = 1 + random_below(&draws, RECORDS - count)}, count, false);
}

static void time_calls(const char *name, void (*call)(size_t), size_t argument)
{
    uint64_t start = system_now(), calls = 0, elapsed;
    do {
        call(argument);
        calls++;
    } while ((elapsed = system_now() - start) < SECOND / 2);
    printf("%s: us\t%f\n", name, (double)elapsed / (double)calls / MICROSECOND);
}

static void time_one_position(void)
{
    time_calls("read 1 position", read_positions, 1);
}

static void time_each_call(void)
{
    fill();
    time_calls("read one topic's 20 records", read_topic, RECORDS / TOPICS);
    time_one_position();
    time_calls("read 1,000 positions", read_positions, POSITIONS);
    time_calls("subscribe, and read 100 records", read_page, 100);
    time_calls("tail", ask_tail, 0);
    time_calls("blocking append, 128 B", append_blocking, 128);
    time_calls("blocking append, 4 MiB", append_blocking, sizeof payload);
}

int main(int argc, char **argv)
{
    expect(cutlog_open(NULL, NULL, &client), CUTLOG_OK);
    draws.state = system_random(); /* Or a second run would read what the first left in caches. */
    if (argc == 1) {
        time_each_call();
    } else if (argc == 3 && strcmp(argv[1], "position") == 0) {
        records_held = strtoull(argv[2], NULL, 10);
        time_one_position();
    } else if (argc == 3 && strcmp(argv[1], "many-topics") == 0) {
        fill_many_topics(strtoull(argv[2], NULL, 10));
    } else if (argc == 4 && strcmp(argv[1], "small-topics") == 0) {
        read_small_topics(strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10));
    } else {
        fputs("See the top of bench/calls.c for the arguments.\n", stderr);
        return 2;
    }
    cutlog_close(client);
    return 0;
}
