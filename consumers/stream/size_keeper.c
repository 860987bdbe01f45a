#include "consumers/stream/size_keeper.h"

#include "consumers/follower.h"

#define TRIM_PERIOD (250 * MILLISECOND)
#define RETRY_AFTER SECOND
#define HELD_RETRY_AFTER (3 * SECOND)

/* A topic may pass its limit by about one of these, before it is trimmed. */
enum { STRETCHES_IN_A_LIMIT = 32 };

struct stretch {
    uint64_t end, bytes;
};

struct meter {
    char *topic;
    uint64_t limit, counted_to;
    VECTOR(struct stretch) stretches;
    uint64_t bytes;
    uint64_t before; /* What it should be trimmed to, unless a drop has come after `as_of`. */
    uint64_t as_of;
    /* What its first read counted was all there at one time, so that holds whatever came later. */
    bool is_first_read;
    uint64_t sure_before;
    uint64_t asked, ask_again_at;
};

/* One reader follows the whole log for all the meters. One that is new first catches up alone. */
struct size_keeper {
    const struct archive *archive;
    const struct trims *trims;
    struct follower follower;
    uint64_t settings_version;
    VECTOR(struct meter *) meters; /* By topic. */

    uint64_t position; /* Where the following starts. */
    struct meter *catching_up;
    bool is_reading;
    uint64_t read_at;

    struct question trim;
    char trimmed_topic[NAME_BYTES_MAX + 1];
    bool is_trimming;
    size_t next_meter;
    uint64_t trim_at;
};

struct size_keeper *size_keeper_create(struct network *network, const struct archive *archive,
                                       const struct trims *trims)
{
    struct size_keeper *keeper = NEW(struct size_keeper);
    *keeper = (struct size_keeper){archive, trims};
    follower_init(&keeper->follower, network, (struct msg_bookmark){.name = "$retention"});
    return keeper;
}

static void reset_meter(const struct size_keeper *keeper, struct meter *meter)
{
    vector_free(&meter->stretches);
    *meter = (struct meter){meter->topic, meter->limit, .as_of = keeper->archive->facts.version};
}

static void free_meter(struct meter *meter)
{
    vector_free(&meter->stretches);
    free(meter->topic);
    free(meter);
}

void size_keeper_destroy(struct size_keeper *keeper)
{
    follower_free(&keeper->follower);
    vector_each (meter, &keeper->meters)
        free_meter(*meter);
    vector_free(&keeper->meters);
    free(keeper);
}

static size_t place_of(const struct size_keeper *keeper, const char *topic)
{
    return vector_search(&keeper->meters, meter, strcmp((*meter)->topic, topic) < 0);
}

static struct meter *find(const struct size_keeper *keeper, const char *topic)
{
    size_t at = place_of(keeper, topic);
    bool found = at < keeper->meters.count && strcmp(keeper->meters.items[at]->topic, topic) == 0;
    return found ? keeper->meters.items[at] : NULL;
}

/* Every tally that has come is below the reader's position, or is a whole topic's in an extent and
 * has moved that meter beyond it. */
static void stop_reading(struct size_keeper *keeper)
{
    struct reader *reader = &keeper->follower.reader;
    for (size_t i = 0; keeper->is_reading && i < keeper->meters.count; i++) {
        struct meter *meter = keeper->meters.items[i];
        if (!keeper->catching_up || keeper->catching_up == meter)
            meter->counted_to = MAX(meter->counted_to, reader->next);
        meter->is_first_read = false;
    }
    if (keeper->is_reading && !keeper->catching_up)
        keeper->position = reader->next;
    reader_stop(reader);
    keeper->is_reading = false;
}

static void follow_rules(struct size_keeper *keeper)
{
    const struct retention *retention = &keeper->archive->retention;
    keeper->settings_version = keeper->archive->facts.settings_version;
    stop_reading(keeper);
    size_t kept = 0;
    vector_each (meter, &keeper->meters) {
        if (retention_of(retention, (*meter)->topic).bytes == (*meter)->limit)
            keeper->meters.items[kept++] = *meter;
        else
            free_meter(*meter);
    }
    keeper->meters.count = kept;
    vector_each (rule, &retention->rules) {
        if (!rule->limits.bytes || find(keeper, rule->topic))
            continue;
        struct meter *meter = NEW(struct meter);
        *meter = (struct meter){copy_string(rule->topic), rule->limits.bytes};
        reset_meter(keeper, meter);
        size_t at = place_of(keeper, rule->topic);
        vector_insert(&keeper->meters, at, meter);
    }
}

static void count(struct meter *meter, const struct topic_tally *tally)
{
    if (tally->range.first < meter->counted_to)
        return;
    meter->counted_to = tally->range.end;
    meter->bytes += tally->bytes;
    if (meter->stretches.count == 0 ||
        vector_last(&meter->stretches).bytes >= meter->limit / STRETCHES_IN_A_LIMIT)
        vector_push(&meter->stretches, (struct stretch){0});
    vector_last(&meter->stretches).end = tally->range.end;
    vector_last(&meter->stretches).bytes += tally->bytes;
    while (meter->bytes - meter->stretches.items[0].bytes >= meter->limit) {
        meter->before = meter->stretches.items[0].end;
        meter->sure_before = meter->is_first_read ? meter->before : meter->sure_before;
        meter->bytes -= meter->stretches.items[0].bytes;
        vector_shift(&meter->stretches);
    }
}

static void start_reading(struct size_keeper *keeper)
{
    struct reader_plan plan = {.query.from = keeper->position,
                               .end = UINT64_MAX,
                               .version = keeper->archive->facts.version,
                               .archived = keeper->archive->facts.end,
                               .grain = UINT64_MAX};
    keeper->catching_up = NULL;
    vector_each (meter, &keeper->meters)
        if ((*meter)->counted_to < keeper->position)
            keeper->catching_up = *meter;
    if (keeper->catching_up) {
        plan.query.topic = keeper->catching_up->topic;
        plan.query.from = keeper->catching_up->counted_to;
        plan.end = keeper->position;
        keeper->catching_up->is_first_read = keeper->catching_up->stretches.count == 0;
        plan.grain = 1 + keeper->catching_up->limit / 8;
    }
    reader_start(&keeper->follower.reader, &plan);
    keeper->is_reading = true;
}

static void read_some(struct size_keeper *keeper)
{
    struct reader *reader = &keeper->follower.reader;
    cutlog_record record;
    struct counted counted;
    struct error error;
    cutlog_status status;
    while ((status = reader_next_tally(reader, &record, &counted, &error)) == CUTLOG_OK) {
        struct meter *meter = find(keeper, record.topic);
        if (meter)
            count(meter, &counted.tally);
    }
    if (status == CUTLOG_TIMEOUT)
        return;
    /* What cannot be read counts for nothing, which only keeps more. */
    if (status == CUTLOG_TRIMMED)
        reader->next = record.position;
    else if (status != CUTLOG_END && keeper->catching_up)
        reader->next = keeper->position;
    else if (status != CUTLOG_END)
        keeper->read_at = reader->network->clock.now + RETRY_AFTER;
    stop_reading(keeper);
    network_advance_again(reader->network);
}

/* A drop has made the count too high. */
static void recount_if_refused(struct size_keeper *keeper)
{
    struct meter *meter = find(keeper, keeper->trimmed_topic);
    keeper->is_trimming = false;
    if (!meter || keeper->trim.error.code != ERROR_CONFLICT)
        return;
    stop_reading(keeper);
    reset_meter(keeper, meter);
}

/* A hold may be in the way, so the same trim is not asked for again at once. */
static bool trim(struct size_keeper *keeper, struct meter *meter)
{
    struct clock *clock = &keeper->follower.reader.network->clock;
    uint64_t first = trims_first(keeper->trims, meter->topic);
    bool is_sure = meter->sure_before > first;
    uint64_t before = is_sure ? meter->sure_before : meter->before;
    if (before <= first || (before == meter->asked && clock->now < meter->ask_again_at))
        return false;
    meter->asked = before;
    meter->ask_again_at = clock->now + HELD_RETRY_AFTER;
    memcpy(keeper->trimmed_topic, meter->topic, strlen(meter->topic) + 1);
    keeper->trim = (struct question){
        *MESSAGE(MSG_TOPIC, .topic = {0, TOPIC_SHRINK, keeper->trimmed_topic, 0, meter->limit,
                                      before, is_sure ? UINT64_MAX : meter->as_of}),
        NEVER};
    keeper->is_trimming = true;
    control_ask(&keeper->follower.control, &keeper->trim);
    return true;
}

static void trim_next(struct size_keeper *keeper)
{
    struct clock *clock = &keeper->follower.reader.network->clock;
    if (keeper->is_trimming || !clock_due(clock, keeper->trim_at))
        return;
    while (keeper->next_meter < keeper->meters.count)
        if (trim(keeper, keeper->meters.items[keeper->next_meter++]))
            return;
    keeper->next_meter = 0;
    (void)clock_every(clock, &keeper->trim_at, TRIM_PERIOD);
}

static void work(struct size_keeper *keeper)
{
    struct follower *follower = &keeper->follower;
    if (follower_advance(follower)) {
        keeper->is_reading = false;
        keeper->position = follower->consumer.joined.tail + 1;
    }
    if (!follower_is_active(follower)) {
        keeper->is_reading = false;
        return;
    }
    if (keeper->is_trimming && keeper->trim.done)
        recount_if_refused(keeper);
    if (!keeper->is_reading && clock_due(&follower->reader.network->clock, keeper->read_at))
        start_reading(keeper);
    if (keeper->is_reading)
        read_some(keeper);
    if (keeper->is_reading && !keeper->catching_up)
        follower_checkpoint(follower, follower->reader.next);
    trim_next(keeper);
}

void size_keeper_advance(struct size_keeper *keeper)
{
    if (keeper->settings_version != keeper->archive->facts.settings_version)
        follow_rules(keeper);
    if (keeper->meters.count > 0)
        work(keeper);
    else
        follower_retire(&keeper->follower);
    follower_flush(&keeper->follower);
}
