/* Sets retention, drops records, asks for archiving, and keeps one snapshot, which it reads and
 * counts again and again: whatever is trimmed meanwhile, that must never change. */
#include <inttypes.h>

#include "tests/sim/users.h"

#define SNAPSHOT "snapshots/kept"

static void ask(struct curating_user *user, struct message message)
{
    user->question = (struct question){message, NEVER};
    user->doing = CURATOR_ASKING;
    control_ask(&user->control, &user->question);
}

static void command(struct curating_user *user, struct msg_topic command)
{
    world_trace(user->oracle->world, "topic action %u on %s is requested", command.action,
                command.topic ? command.topic : "the log");
    ask(user, *MESSAGE(MSG_TOPIC, .topic = command));
}

static void retain(struct curating_user *user, size_t topic, struct limits limits)
{
    user->has_rule[topic] = limits.age || limits.bytes;
    if (user->has_rule[topic])
        user->oracle->limits[topic] = limits;
    command(user,
            (struct msg_topic){0, TOPIC_RETAIN, topic_names[topic], limits.age, limits.bytes});
}

static void drop(struct curating_user *user, size_t topic)
{
    struct oracle *oracle = user->oracle;
    uint64_t first = 1 + world_below(oracle->world, oracle->acknowledged);
    uint64_t count = 1 + world_below(oracle->world, world_one_in(oracle->world, 2) ? 3 : 200);
    user->range = (struct range){first, MIN(first + count, oracle->acknowledged + 1)};
    vector_push(&oracle->drops, (struct topic_range){topic, user->range});
    command(user,
            (struct msg_topic){0, TOPIC_DROP, topic_names[topic], .ranges = {&user->range, 1}});
}

static void begin(struct curating_user *user)
{
    struct oracle *oracle = user->oracle;
    struct world *world = oracle->world;
    size_t topic = world_below(world, TOPIC_COUNT);
    uint64_t draw = world_below(world, 12);
    if (draw == 0 && !oracle->limits[topic].age && !oracle->limits[topic].bytes) {
        retain(user, topic,
               world_one_in(world, 2) ? (struct limits){.age = 1 + world_below(world, 4 * SECOND)}
                                      : (struct limits){.bytes = 1 + world_below(world, 32 * KIB)});
    } else if (draw < 4 && oracle->acknowledged > 0) {
        drop(user, topic);
    } else if (draw < 6) {
        command(user, (struct msg_topic){.action = TOPIC_ARCHIVE});
    } else if (!user->has_snapshot) {
        user->topic = topic;
        command(user, (struct msg_topic){0, TOPIC_SNAPSHOT, SNAPSHOT,
                                         .sources = {topic_names + topic, 1}});
    } else if (draw == 6) {
        command(user, (struct msg_topic){0, TOPIC_DELETE, SNAPSHOT});
    } else {
        ask(user, *MESSAGE(MSG_INQUIRE, .inquire = {WITH_SETTINGS}));
    }
}

static void rest(struct curating_user *user)
{
    reader_stop(&user->reader);
    user->doing = CURATOR_RESTING;
    user->rest_until =
        user->network.clock.now + 1 + world_below(user->oracle->world, 500 * MILLISECOND);
}

static void on_command(struct curating_user *user, const struct msg_topic *command)
{
    struct oracle *oracle = user->oracle;
    const struct error *error = &user->question.error;
    REQUIRE(oracle->world,
            !error->code || (command->action == TOPIC_DROP && error->code == ERROR_CONFLICT), "%s",
            error->message);
    if (command->action == TOPIC_DROP) {
        oracle->drops.count -= error->code != ERROR_NONE;
        oracle->confirmed.drops = oracle->drops.count;
        oracle->world->milestones[error->code ? SAW_DROP_REFUSED : SAW_DROP]++;
    } else if (command->action == TOPIC_SNAPSHOT || command->action == TOPIC_DELETE) {
        user->has_snapshot = command->action == TOPIC_SNAPSHOT;
        user->size = UINT64_MAX;
    }
    rest(user);
}

static void start_reading(struct curating_user *user)
{
    struct world *world = user->oracle->world;
    struct message news;
    REQUIRE(world,
            message_decode(user->question.listing.items, user->question.listing.count, &news) &&
                news.archive.pointers.count == 1,
            "the snapshot is gone");
    struct range range = news.archive.pointers.items[0];
    reader_start(&user->reader,
                 &(struct reader_plan){
                     .query = {.topic = topic_names[user->topic], .from = range.first},
                     .end = range.end,
                     .version = news.archive.version,
                     .view = VIEW_SNAPSHOT,
                     .grain = world_one_in(world, 2) ? 1 + world_below(world, 16 * KIB) : 0});
    user->next = range.first;
    user->seen = 0;
    user->doing = CURATOR_READING;
    message_release(&news);
    vector_free(&user->question.listing);
}

static void pass_to(struct curating_user *user, uint64_t position)
{
    if (!user->reader.plan.grain)
        oracle_on_skip(user->oracle, (struct skip){user->next, position, user->reader.plan.query});
    user->next = position + 1;
}

static cutlog_status read_one(struct curating_user *user, struct error *error)
{
    struct oracle *oracle = user->oracle;
    cutlog_record record;
    struct counted counted = {.tally.records = 1};
    bool counts = user->reader.plan.grain;
    cutlog_status status = counts ? reader_next_tally(&user->reader, &record, &counted, error)
                                  : reader_next(&user->reader, &record, error);
    if (status != CUTLOG_OK)
        return status;
    user->seen += counted.tally.records;
    oracle->world->milestones[counted.is_share ? SAW_SHARE_COUNTED : SAW_SNAPSHOT_READ]++;
    if (!counts) {
        oracle_on_record(oracle, &record, &user->reader.plan.query,
                         &(struct trim_points){.drops = oracle->confirmed.drops});
        pass_to(user, record.position);
    }
    return status;
}

static void read_some(struct curating_user *user)
{
    struct world *world = user->oracle->world;
    struct error error;
    cutlog_status status;
    while ((status = read_one(user, &error)) == CUTLOG_OK)
        continue;
    if (status == CUTLOG_TIMEOUT)
        return;
    REQUIRE(world, status == CUTLOG_END, "a snapshot cannot be read: %s", error.message);
    REQUIRE(world, user->size == UINT64_MAX || user->size == user->seen,
            "a snapshot of %" PRIu64 " records now has %" PRIu64, user->size, user->seen);
    pass_to(user, user->reader.plan.end);
    user->size = user->seen;
    user->owes_read = false;
    rest(user);
}

/* False if there is nothing left to do. */
static bool wind_down(struct curating_user *user)
{
    for (size_t topic = 0; topic < TOPIC_COUNT; topic++) {
        if (user->has_rule[topic]) {
            retain(user, topic, (struct limits){0});
            return true;
        }
    }
    if (user->has_snapshot && user->owes_read)
        ask(user, *MESSAGE(MSG_INQUIRE, .inquire = {WITH_SETTINGS}));
    return user->doing != CURATOR_RESTING;
}

static void advance(void *owner)
{
    struct curating_user *user = owner;
    if (user->doing == CURATOR_ASKING && user->question.done) {
        if (user->question.message.type == MSG_TOPIC)
            on_command(user, &user->question.message.topic);
        else
            start_reading(user);
    }
    if (user->doing == CURATOR_READING)
        read_some(user);
    if (user->doing == CURATOR_RESTING && user->is_retired)
        user->is_done = !wind_down(user);
    else if (user->doing == CURATOR_RESTING && clock_due(&user->network.clock, user->rest_until))
        begin(user);
    control_advance(&user->control);
    reader_advance(&user->reader);
}

void curating_user_init(struct curating_user *user, struct oracle *oracle)
{
    *user = (struct curating_user){.oracle = oracle};
    actor_boot_client(&user->actor, oracle->world, &user->network, advance, user);
    control_init(&user->control, &user->network, NO_NODE);
    reader_init(&user->reader, &user->network);
    actor_leave(&user->actor);
}

void curating_user_retire(struct curating_user *user)
{
    user->is_retired = user->owes_read = true;
    user->is_done = !user->actor.network;
}

void curating_user_free(struct curating_user *user)
{
    if (!user->actor.network)
        return;
    actor_shut_down(&user->actor);
    control_free(&user->control);
    reader_free(&user->reader);
}
