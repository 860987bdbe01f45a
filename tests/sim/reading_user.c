#include <inttypes.h>

#include "base/sort.h"
#include "tests/sim/users.h"

static void rest(struct reading_user *user)
{
    reader_stop(&user->reader);
    user->doing = RESTING;
    user->is_retired |= user->is_auditor;
    user->rest_until =
        user->network.clock.now + 1 + world_below(user->oracle->world, 400 * MILLISECOND);
}

static void begin(struct reading_user *user)
{
    struct oracle *oracle = user->oracle;
    struct world *world = oracle->world;
    user->topic =
        user->is_auditor || world_one_in(world, 2) ? ALL_TOPICS : world_below(world, TOPIC_COUNT);
    user->acknowledged_before = oracle->acknowledged;
    user->known_trims = oracle->confirmed;
    user->question = (struct question){.message.type = MSG_TAIL, .timeout = NEVER};
    user->doing = user->may_trim && world_one_in(world, 3) ? TRIMMING : ASKING_TAIL;
    if (user->doing == TRIMMING) {
        uint64_t before =
            oracle->acknowledged + 1 - world_below(world, MIN(oracle->acknowledged, 300));
        world_trace(world, "a trim of topic %zu before %" PRIu64 " is requested", user->topic,
                    before);
        oracle->requested.before[user->topic] = MAX(oracle->requested.before[user->topic], before);
        user->question.message = *MESSAGE(MSG_TRIM, .trim = {topic_names[user->topic], before});
    }
    control_ask(&user->control, &user->question);
}

static void choose_positions(struct reading_user *user, uint64_t tail)
{
    struct world *world = user->oracle->world;
    for (uint64_t i = 1 + world_below(world, 6); i > 0; i--)
        vector_push(&user->positions, tail - world_below(world, MIN(tail, 400)));
    user->positions.count = sort_distinct(user->positions.items, user->positions.count);
    user->plan.positions.items = user->positions.items;
    user->plan.positions.count = user->positions.count;
    user->plan.end = vector_last(&user->positions) + 1;
}

static void choose_query(struct reading_user *user, uint64_t tail)
{
    const struct oracle *oracle = user->oracle;
    struct world *world = oracle->world;
    cutlog_query *query = &user->plan.query;
    *query = (cutlog_query){.topic = topic_names[user->topic],
                            .tags = marked_tag,
                            .tag_count = world_one_in(world, 5),
                            .follow = world_one_in(world, 2)};
    if (world_one_in(world, 2)) {
        query->from = tail + 1 - world_below(world, MIN(tail, 200));
    } else if (oracle->log.count > 0 && world_one_in(world, 2)) {
        const struct append *landmark = oracle->log.items[world_below(world, oracle->log.count)];
        query->since = landmark ? landmark->time : 0;
    }
    if (query->follow) {
        user->plan.end = UINT64_MAX;
        user->leave_at = world->now + world_below(world, 3 * SECOND);
    }
}

static void start_reading(struct reading_user *user)
{
    struct world *world = user->oracle->world;
    struct msg_answer now = user->question.answer;
    REQUIRE(world, now.tail >= user->acknowledged_before, "a stale tail: %" PRIu64, now.tail);
    user->plan = (struct reader_plan){.end = now.tail + 1, .version = now.version};
    user->plan.archived = world_one_in(world, 2) ? now.archived : 0;
    user->leave_at = NEVER;
    user->positions.count = user->positions_read = 0;
    if (!user->is_auditor && now.tail > 0 && world_one_in(world, 4))
        choose_positions(user, now.tail);
    else if (!user->is_auditor)
        choose_query(user, now.tail);
    user->next = user->plan.query.from;
    user->doing = READING;
    reader_start(&user->reader, &user->plan);
}

static void pass_to(struct reading_user *user, uint64_t position, bool was_told)
{
    struct oracle *oracle = user->oracle;
    if (user->next == 0) {
        /* A read from the start begins at a trim point, without a word. */
        size_t topic = user->plan.query.topic ? user->topic : ALL_TOPICS;
        user->next = MIN(position, MAX(trim_point_for(&oracle->requested, topic), 1));
    }
    REQUIRE(oracle->world, position >= user->next, "a reader went back to %" PRIu64, position);
    oracle_on_skip(oracle, (struct skip){user->next, position, user->plan.query, was_told});
    user->next = position;
}

static void on_record(struct reading_user *user, const cutlog_record *record)
{
    struct world *world = user->oracle->world;
    oracle_on_record(user->oracle, record, &user->plan.query, &user->known_trims);
    if (user->positions.count > 0) {
        REQUIRE(world, record->position == user->positions.items[user->positions_read++],
                "position %" PRIu64 " was not the next asked for", record->position);
        world->milestones[SAW_POSITION_READ]++;
        return;
    }
    pass_to(user, record->position, false);
    user->next++;
}

static void on_end(struct reading_user *user, cutlog_status status, const struct error *error)
{
    struct oracle *oracle = user->oracle;
    struct world *world = oracle->world;
    uint64_t stopped_at = user->reader.next;
    if (status == CUTLOG_TRIMMED) {
        REQUIRE(world, !user->is_auditor, "%s", error->message);
        world->milestones[SAW_TRIMMED_READ]++;
        if (user->positions.count > 0)
            oracle_on_skip(oracle, (struct skip){stopped_at, stopped_at + 1, .was_told = true});
        else
            REQUIRE(world, stopped_at < trim_point_for(&oracle->requested, user->topic), "%s",
                    error->message);
        return;
    }
    REQUIRE(world, status == CUTLOG_END, "a read failed: %s", error->message);
    REQUIRE(world, user->positions_read == user->positions.count, "a read by position ended early");
    if (user->positions.count == 0)
        pass_to(user, MAX(user->plan.end, user->next), false);
}

static void read_some(struct reading_user *user)
{
    cutlog_record record;
    struct error error;
    cutlog_status status;
    while ((status = reader_next(&user->reader, &record, &error)) == CUTLOG_OK ||
           status == CUTLOG_GAP) {
        if (status == CUTLOG_OK) {
            on_record(user, &record);
            continue;
        }
        user->oracle->world->milestones[SAW_GAP_READ]++;
        pass_to(user, record.position, false);
        pass_to(user, record.position + record.size, true);
    }
    if (status != CUTLOG_TIMEOUT)
        on_end(user, status, &error);
    if (status != CUTLOG_TIMEOUT || clock_due(&user->network.clock, user->leave_at))
        rest(user);
}

static void on_trimmed(struct reading_user *user)
{
    uint64_t *confirmed = &user->oracle->confirmed.before[user->topic];
    if (!user->question.error.code)
        *confirmed = MAX(*confirmed, user->question.message.trim.before);
    user->oracle->world->milestones[user->question.error.code ? SAW_TRIM_HELD : SAW_TRIM]++;
    rest(user);
}

static void advance(void *owner)
{
    struct reading_user *user = owner;
    if (user->doing == TRIMMING || user->doing == ASKING_TAIL) {
        REQUIRE(user->oracle->world,
                !user->question.error.code ||
                    (user->doing == TRIMMING && user->question.error.code == ERROR_CONFLICT),
                "%s", user->question.error.message);
        if (user->question.done)
            (user->doing == TRIMMING ? on_trimmed : start_reading)(user);
    }
    if (user->doing == READING)
        read_some(user);
    if (user->doing == RESTING && !user->is_retired &&
        clock_due(&user->network.clock, user->rest_until))
        begin(user);
    control_advance(&user->control);
    reader_advance(&user->reader);
}

void reading_user_init(struct reading_user *user, struct oracle *oracle, bool may_trim,
                       bool is_auditor)
{
    *user = (struct reading_user){.oracle = oracle, .may_trim = may_trim, .is_auditor = is_auditor};
    actor_boot_client(&user->actor, oracle->world, &user->network, advance, user);
    control_init(&user->control, &user->network, NO_NODE);
    reader_init(&user->reader, &user->network);
    actor_leave(&user->actor);
}

void reading_user_free(struct reading_user *user)
{
    actor_shut_down(&user->actor);
    control_free(&user->control);
    reader_free(&user->reader);
    vector_free(&user->positions);
}
