/* Times libcutlog's calls against $CUTLOG_URL, which must be empty. Prints "name<TAB>value" lines.
 */
#include <cutlog.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "runtime/system.h"

enum { TOPICS = 100000, RECORDS = 2000000, POSITIONS = 1000 };

static cutlog *client;
static struct random draws;
static char payload[4 << 20];

static void expect(cutlog_status status, cutlog_status expected)
{
    if (status == expected)
        return;
    fprintf(stderr, "status %d: %s\n", status, cutlog_error());
    exit(1);
}

static const char *topic_name(uint64_t number)
{
    static char name[32];
    snprintf(name, sizeof name, "topic/%u", (unsigned)(number % TOPICS));
    return name;
}

static void fill(void)
{
    uint64_t start = system_now();
    for (uint64_t i = 0; i < RECORDS; i++) {
        cutlog_record record = {.topic = topic_name(i), .data = payload, .size = 128};
        expect(cutlog_append_async(client, CUTLOG_ANY_SHARD, &record, 1, NULL, NULL), CUTLOG_OK);
    }
    expect(cutlog_flush(client), CUTLOG_OK);
    printf("append to 100,000 topics in turn: M records/s\t%f\n",
           RECORDS * 1e3 / (double)(system_now() - start));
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
        positions[i] = 1 + random_below(&draws, RECORDS);
    cutlog_record *records;
    expect(cutlog_read(client, positions, count, &records), CUTLOG_OK);
    free(records);
}

static void read_some(cutlog_query query, size_t count)
{
    cutlog_subscription *subscription;
    cutlog_record record;
    expect(cutlog_subscribe(client, &query, &subscription), CUTLOG_OK);
    for (size_t i = 0; i < count; i++)
        expect(cutlog_next(subscription, &record, -1), CUTLOG_OK);
    cutlog_unsubscribe(subscription);
}

static void read_topic(size_t count)
{
    read_some((cutlog_query){.topic = topic_name(random_next(&draws))}, count);
}

static void read_page(size_t count)
{
    read_some((cutlog_query){.from = 1 + random_below(&draws, RECORDS - count)}, count);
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

int main(void)
{
    expect(cutlog_open(NULL, NULL, &client), CUTLOG_OK);
    fill();
    time_calls("read one topic's 20 records", read_topic, RECORDS / TOPICS);
    time_calls("read 1 position", read_positions, 1);
    time_calls("read 1,000 positions", read_positions, POSITIONS);
    time_calls("subscribe, and read 100 records", read_page, 100);
    time_calls("tail", ask_tail, 0);
    time_calls("blocking append, 128 B", append_blocking, 128);
    time_calls("blocking append, 4 MiB", append_blocking, sizeof payload);
    cutlog_close(client);
    return 0;
}
