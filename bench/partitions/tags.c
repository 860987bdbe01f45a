/* Times the tag index of the cluster at $CUTLOG_URL.
 *
 *   bench_tags fill TAGGING RECORDS  Fills an empty log, and waits for the index. TAGGING is none,
 *                                    shared, unique, or mixed, which the other two commands need
 *   bench_tags rare RECORDS          Reads all 10 records of each of 50 tags
 *   bench_tags last RECORDS          Finds the last record of 50 tags that only the oldest have */
#include <inttypes.h>
#include <stdio.h>

#include "bench/driver.h"
#include "client/subscription.h"
#include "runtime/system.h"

#define TOPIC "records"
#define CATCH_UP_MAX (600 * SECOND)
enum { RECORD_WORDS = 16, TAG_BYTES = 32 };
enum { SOUGHT = 50, RARE_RECORDS = 10, COMMON_TAGS = 1000, RECORDS_MIN = 100000 };

static cutlog *client;
static uint64_t record_count;

static uint64_t rare_spacing(void)
{
    return record_count / (SOUGHT * RARE_RECORDS);
}

static void name_tag(char *tag, const char *kind, uint64_t number)
{
    snprintf(tag, TAG_BYTES, "%s:%" PRIu64, kind, number);
}

/* Early tag N is on record N + 1 alone. The rare ones are spread evenly. */
static void choose_mixed(char *tag, uint64_t index)
{
    uint64_t slot = index / rare_spacing();
    if (index % rare_spacing() == 0 && slot < SOUGHT * RARE_RECORDS)
        name_tag(tag, "rare", slot % SOUGHT);
    else if (index <= SOUGHT)
        name_tag(tag, "early", index - 1);
    else
        name_tag(tag, "common", index % COMMON_TAGS);
}

/* Readers scan what the index lacks, so only its own answer tells how far it has come. */
static bool is_indexed(const char *tag, uint64_t tail)
{
    struct tag_page page;
    u64_vector positions = {0};
    bool is_answered = tag_index_search(
        client, TOPIC, tag, (struct tag_search){1, tail + 1, 1, true}, &page, &positions);
    vector_free(&positions);
    return is_answered && page.end > tail;
}

static bool is_all_indexed(uint64_t tail)
{
    cutlog_partition *partitions;
    size_t count, of_tags = 0, level = 0;
    expect(cutlog_partitions(client, &partitions, &count), CUTLOG_OK);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(partitions[i].table, "tags") != 0)
            continue;
        of_tags++;
        level += is_indexed(*partitions[i].low ? partitions[i].low : "!", tail);
    }
    free(partitions);
    return of_tags > 0 && level == of_tags;
}

static void await_index(void)
{
    uint64_t start = system_now(), tail;
    expect(cutlog_tail(client, &tail), CUTLOG_OK);
    while (!is_all_indexed(tail)) {
        if (system_now() - start > CATCH_UP_MAX)
            give_up("the index has not caught up");
        system_sleep_until(system_now() + 10 * MILLISECOND);
    }
    print_figure("catch-up", seconds_since(start));
}

static void fill(const char *tagging)
{
    bool is_unique = strcmp(tagging, "unique") == 0, is_mixed = strcmp(tagging, "mixed") == 0,
         is_tagged = is_unique || is_mixed || strcmp(tagging, "shared") == 0;
    if (!is_tagged && strcmp(tagging, "none") != 0)
        give_up("there is no tagging called \"%s\"", tagging);
    struct random draws = {system_random()};
    uint64_t data[RECORD_WORDS], start = system_now();
    char tag[TAG_BYTES] = "shared";
    cutlog_record record = {TOPIC, data, sizeof data, &(const char *){tag}, is_tagged};
    for (uint64_t index = 0; index < record_count; index++) {
        data[0] = index;
        for (size_t i = 1; i < RECORD_WORDS; i++)
            data[i] = random_next(&draws);
        if (is_unique) /* In no order, as ids are. */
            name_tag(tag, "id", data[1]);
        else if (is_mixed)
            choose_mixed(tag, index);
        expect(cutlog_append_async(client, CUTLOG_ANY_SHARD, &record, 1, NULL, NULL), CUTLOG_OK);
    }
    expect(cutlog_flush(client), CUTLOG_OK);
    print_figure("rate", (double)record_count / seconds_since(start));
    if (is_tagged)
        await_index();
}

static void expect_record(const cutlog_record *record, uint64_t expected)
{
    uint64_t index;
    expect_count("a record's size", record->size, RECORD_WORDS * sizeof index);
    memcpy(&index, record->data, sizeof index);
    expect_count("the record found", index, expected);
}

static void read_rare(uint64_t number)
{
    char tag[TAG_BYTES];
    name_tag(tag, "rare", number);
    cutlog_subscription *subscription;
    cutlog_record record;
    cutlog_query query = {TOPIC, &(const char *){tag}, 1};
    expect(cutlog_subscribe(client, &query, &subscription), CUTLOG_OK);
    for (uint64_t i = 0; i < RARE_RECORDS; i++) {
        expect(cutlog_next(subscription, &record, -1), CUTLOG_OK);
        expect_record(&record, (i * SOUGHT + number) * rare_spacing());
    }
    expect(cutlog_next(subscription, &record, -1), CUTLOG_END);
    cutlog_unsubscribe(subscription);
}

static void read_last(uint64_t number)
{
    char tag[TAG_BYTES];
    name_tag(tag, "early", number);
    cutlog_record *record;
    expect(cutlog_previous_by_tag(client, TOPIC, tag, CUTLOG_LAST, &record), CUTLOG_OK);
    expect_record(record, number + 1);
    free(record);
}

/* Both ways, with headers and what the nodes tell each other meanwhile. */
static uint64_t loopback_bytes(void)
{
    char text[32] = "";
    FILE *file = fopen("/sys/class/net/lo/statistics/rx_bytes", "re");
    if (!file || !fgets(text, sizeof text, file))
        give_up("cannot count the bytes on loopback: %m");
    fclose(file);
    return strtoull(text, NULL, 10);
}

static void time_reads(void (*read)(uint64_t))
{
    uint64_t bytes = loopback_bytes(), start = system_now();
    for (uint64_t number = 0; number < SOUGHT; number++)
        read(number);
    print_figure("ms", seconds_since(start) * 1e3 / SOUGHT);
    print_figure("network", (double)(loopback_bytes() - bytes) / SOUGHT);
    print_figure("reads", SOUGHT);
}

int main(int argc, char **argv)
{
    bool fills = is_command(argc, argv, "fill", 2), is_rare = is_command(argc, argv, "rare", 1);
    if (!fills && !is_rare && !is_command(argc, argv, "last", 1))
        give_up("See the top of bench/partitions/tags.c for the arguments.");
    record_count = number_in(argv[argc - 1]);
    if (record_count < RECORDS_MIN)
        give_up("it takes at least %d records", RECORDS_MIN);
    expect(cutlog_open(NULL, NULL, &client), CUTLOG_OK);
    if (fills)
        fill(argv[2]);
    else
        time_reads(is_rare ? read_rare : read_last);
    cutlog_close(client);
    return 0;
}
