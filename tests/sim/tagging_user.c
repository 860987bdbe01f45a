#include <inttypes.h>

#include "base/memory.h"
#include "tests/sim/table_users.h"
#include "wire/tag_search.h"

enum { RECORDS_MAX = 6 };

struct tagged_append {
    struct tagging_user *user;
    unsigned tags[RECORDS_MAX];
    size_t count;
};

static void on_outcome(void *context, cutlog_status status, uint64_t position)
{
    struct tagged_append *append = context;
    append->user->has_doubts |= status == CUTLOG_UNKNOWN;
    for (size_t i = 0; status == CUTLOG_OK && i < append->count; i++)
        vector_push(&append->user->stored, (struct tagged){position + i, append->tags[i]});
    free(append);
}

static void append_tagged(struct tagging_user *user)
{
    struct tagged_append *append = NEW(struct tagged_append);
    cutlog_record records[RECORDS_MAX];
    struct error error;
    *append = (struct tagged_append){user, .count = 1 + world_below(user->world, RECORDS_MAX)};
    for (size_t i = 0; i < append->count; i++) {
        append->tags[i] = (unsigned)world_below(user->world, EVENT_TAGS);
        records[i] = (cutlog_record){"plain", "data", 4, &tag_names[append->tags[i]], 1};
    }
    REQUIRE(user->world,
            producer_append(&user->producer, NO_SHARD, records,
                            (struct completion){on_outcome, append, append->count}, false, &error),
            "%s", error.message);
}

static void search(struct tagging_user *user)
{
    struct world *world = user->world;
    uint64_t last = user->stored.count > 0 ? vector_last(&user->stored).position : 0;
    struct tag_search wanted = {1 + world_below(world, last), last + 1};
    byte_vector body = {0};
    wanted.limit = 1 + (uint32_t)world_below(world, 20);
    wanted.is_backwards = world_one_in(world, 2);
    append_bytes(&body, &wanted, sizeof wanted);
    put_string(&body, "");
    user->search = (struct call){
        {.kind = CALL_READ, .table = TABLE_TAGS, .name = tag_names[world_below(world, EVENT_TAGS)]},
        .body = slice_take(&body),
        .timeout = SECOND};
    user->is_searching = true;
    caller_start(&user->caller, &user->search);
}

/* The search ends at a record that it knew of, and so it knows of all before that. */
static void check_page(struct tagging_user *user)
{
    struct fields answer = {user->search.answer};
    struct tag_page page = {take_u64(&answer)};
    page.end = take_u64(&answer);
    uint64_t listed = take_u64(&answer);
    vector_each (record, &user->stored) {
        if (record->position < page.first || record->position >= page.end ||
            tag_names[record->tag] != user->search.message.name)
            continue;
        while (user->has_doubts && listed && listed < record->position)
            listed = take_u64(&answer);
        REQUIRE(user->world, listed == record->position || record->position < user->trimmed,
                "the tag index lacks position %" PRIu64, record->position);
        user->world->milestones[listed == record->position ? SAW_TAG_FOUND : SAW_TAG_SWEPT]++;
        listed = listed == record->position ? take_u64(&answer) : listed;
    }
    REQUIRE(user->world, !listed || user->has_doubts,
            "the tag index has position %" PRIu64 " wrongly", listed);
}

static struct message choose_command(struct tagging_user *user)
{
    struct world *world = user->world;
    if (world_one_in(world, 8))
        return *MESSAGE(MSG_TOPIC, .topic.action = TOPIC_ARCHIVE);
    if (world_one_in(world, 8) && user->stored.count > 0) {
        uint64_t before = user->stored.items[world_below(world, user->stored.count)].position;
        user->trimmed = MAX(user->trimmed, before);
        return *MESSAGE(MSG_TRIM, .trim = {"", before});
    }
    struct msg_partition command = {.action = PARTITION_SPLIT + (uint32_t)world_below(world, 3)};
    command.table = world_one_in(world, 4) ? TABLE_TAGS : TABLE_EVENTS;
    command.name = command.table == TABLE_TAGS ? tag_names[world_below(world, EVENT_TAGS)]
                                               : store_names[world_below(world, STORES)];
    command.target = (uint32_t)world_below(world, user->network.layout->nodes.count);
    return *MESSAGE(MSG_PARTITION, .partition = command);
}

static void act(struct tagging_user *user)
{
    user->act_at = user->world->now + 1 + world_below(user->world, 2 * user->pause);
    clock_wake_at(&user->network.clock, user->act_at);
    append_tagged(user);
    if (!user->is_searching)
        search(user);
    if (user->is_asking || !world_one_in(user->world, 3))
        return;
    user->question = (struct question){choose_command(user), NEVER};
    user->is_asking = true;
    control_ask(&user->control, &user->question);
}

static void count_answer(struct tagging_user *user)
{
    static const enum milestone seen[] = {
        [PARTITION_SPLIT] = SAW_SPLIT, [PARTITION_MERGE] = SAW_MERGE, [PARTITION_MOVE] = SAW_MOVE};
    const struct message *asked = &user->question.message;
    user->is_asking = false;
    if (asked->type == MSG_PARTITION && !user->question.error.code)
        user->world->milestones[seen[asked->partition.action]]++;
}

static void advance(void *owner)
{
    struct tagging_user *user = owner;
    if (user->is_asking && user->question.done)
        count_answer(user);
    if (!user->is_retired && clock_due(&user->network.clock, user->act_at))
        act(user);
    producer_advance(&user->producer);
    vector_each (batch, &user->producer.finished) {
        outgoing_complete(batch);
        network_advance_again(&user->network);
    }
    user->producer.finished.count = 0;
    caller_advance(&user->caller);
    control_advance(&user->control);
    if (user->caller.finished.count == 0)
        return;
    if (!user->search.code)
        check_page(user);
    call_release(&user->search);
    user->caller.finished.count = user->is_searching = 0;
}

void tagging_user_init(struct tagging_user *user, struct world *world, uint64_t pause)
{
    *user = (struct tagging_user){.world = world, .pause = pause};
    actor_boot_client(&user->actor, world, &user->network, advance, user);
    control_init(&user->control, &user->network, NO_NODE);
    caller_init(&user->caller, &user->control);
    producer_init(&user->producer, &user->network, NEVER, KIB);
    actor_leave(&user->actor);
}

void tagging_user_free(struct tagging_user *user)
{
    actor_shut_down(&user->actor);
    caller_free(&user->caller);
    control_free(&user->control);
    producer_free(&user->producer);
    vector_free(&user->stored);
}
