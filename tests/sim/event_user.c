#include <inttypes.h>
#include <stdio.h>

#include "tests/sim/table_users.h"

enum { DATA_BYTES_MAX = 5000 };

static void learn(struct event_user *user, const struct operation *operation)
{
    if (operation->call.code)
        return;
    if (*operation->key && !operation->original)
        user->stored_with_key = operation;
    if (operation->search.version && operation->seen.count > 0)
        user->versions[operation->store][__builtin_ctz(operation->items[0].tags)] =
            operation->seen.items[0].version;
    if (operation->stream >= 0)
        user->versions[operation->store][operation->stream] = operation->version + 1;
}

static void advance(void *owner)
{
    struct event_user *user = owner;
    caller_advance(&user->caller);
    control_advance(&user->control);
    vector_each (call, &user->caller.finished) {
        struct operation *operation = CONTAINER_OF(*call, struct operation, call);
        user->caller.weight -= (*call)->weight;
        chronicle_end(user->chronicle, operation);
        learn(user, operation);
    }
    user->caller.finished.count = 0;
}

void event_user_init(struct event_user *user, struct chronicle *chronicle, unsigned number)
{
    *user = (struct event_user){.chronicle = chronicle, .number = number, .timeout = NEVER};
    actor_boot_client(&user->actor, chronicle->world, &user->network, advance, user);
    control_init(&user->control, &user->network, NO_NODE);
    caller_init(&user->caller, &user->control);
}

static unsigned some_bits(struct world *world, unsigned count)
{
    unsigned bits = (unsigned)world_below(world, 1U << count);
    return bits & (unsigned)world_below(world, 1U << count);
}

static size_t names_of(unsigned bits, const char *const *all, const char **names)
{
    size_t count = 0;
    for (; bits; bits &= bits - 1)
        names[count++] = all[__builtin_ctz(bits)];
    return count;
}

struct spelt_query {
    cutlog_item items[ITEMS_MAX];
    const char *types[ITEMS_MAX][EVENT_TYPES], *tags[ITEMS_MAX][EVENT_TAGS];
};

static cutlog_event_query spell(const struct operation *operation, struct spelt_query *spelt)
{
    for (size_t i = 0; i < operation->item_count; i++)
        spelt->items[i] = (cutlog_item){
            spelt->types[i], names_of(operation->items[i].types, type_names, spelt->types[i]),
            spelt->tags[i], names_of(operation->items[i].tags, tag_names, spelt->tags[i])};
    return (cutlog_event_query){spelt->items, operation->item_count};
}

static void choose_query(struct world *world, struct operation *operation)
{
    operation->item_count = world_below(world, ITEMS_MAX + 1);
    for (size_t i = 0; i < operation->item_count; i++) {
        operation->items[i].types = some_bits(world, EVENT_TYPES);
        operation->items[i].tags = some_bits(world, EVENT_TAGS);
    }
}

static void make_read(struct world *world, struct operation *read, byte_vector *body)
{
    struct event_search *search = &read->search;
    *search = (struct event_search){1, UINT64_MAX, 0,
                                    world_one_in(world, 2) ? UINT64_MAX : 1 + world_below(world, 5),
                                    world_one_in(world, 2)};
    choose_query(world, read);
    if (world_one_in(world, 3)) {
        read->item_count = 1;
        read->items[0] = (struct shape){0, 1U << world_below(world, EVENT_TAGS)};
        search->version = search->is_backwards && world_one_in(world, 2)
                              ? UINT64_MAX
                              : 1 + world_below(world, read->floor / 3 + 2);
    } else if (world_one_in(world, 2)) {
        *(search->is_backwards ? &search->last : &search->first) =
            1 + world_below(world, read->floor + 2);
    }
    struct spelt_query spelt;
    byte_vector query = {0};
    put_query(&query, spell(read, &spelt));
    search->query = slice_of(&query);
    put_event_search(body, search);
    vector_free(&query);
    read->is_read = true;
    read->call.message = (struct msg_call){
        .kind = CALL_READ, .table = TABLE_EVENTS, .name = store_names[read->store]};
}

static void choose_append(struct event_user *user, struct operation *append)
{
    struct world *world = user->chronicle->world;
    append->event_count = 1 + world_below(world, EVENTS_IN_AN_APPEND_MAX);
    for (size_t i = 0; i < append->event_count; i++) {
        append->events[i].types = 1U << world_below(world, EVENT_TYPES);
        append->events[i].tags = some_bits(world, EVENT_TAGS);
    }
    append->has_condition = world_one_in(world, 2);
    append->after = append->floor - world_below(world, MIN(append->floor, 2) + 1);
    choose_query(world, append);
    if (world_one_in(world, 4)) {
        append->stream = (int)world_below(world, EVENT_TAGS);
        append->version = user->versions[append->store][append->stream] + world_below(world, 3);
    }
    if (world_one_in(world, 4))
        snprintf(append->key, sizeof append->key, "%" PRIu64, append->id);
}

static void make_append(struct world *world, struct operation *append,
                        const struct operation *source, byte_vector *body)
{
    static uint8_t data[EVENTS_IN_AN_APPEND_MAX][DATA_BYTES_MAX];
    cutlog_event events[EVENTS_IN_AN_APPEND_MAX];
    const char *tags[EVENTS_IN_AN_APPEND_MAX][EVENT_TAGS];
    for (size_t i = 0; i < source->event_count; i++) {
        memcpy(data[i], &(struct event_identity){source->id, i}, sizeof(struct event_identity));
        events[i] =
            (cutlog_event){type_names[__builtin_ctz(source->events[i].types)], data[i],
                           (source->id + i) % 31 ? sizeof(struct event_identity) + source->id % 50
                                                 : DATA_BYTES_MAX,
                           tags[i], names_of(source->events[i].tags, tag_names, tags[i])};
    }
    struct spelt_query spelt;
    cutlog_condition condition = {spell(source, &spelt), source->after};
    cutlog_expectation expected = {tag_names[MAX(source->stream, 0)], source->version};
    cutlog_event_append made = {store_names[source->store],
                                events,
                                source->event_count,
                                source->has_condition ? &condition : NULL,
                                &expected,
                                source->stream >= 0,
                                *source->key ? source->key : NULL};
    struct error error;
    REQUIRE(world, make_append_call(&made, &append->call.message, body, &error), "%s",
            error.message);
}

static void call_once(struct event_user *user)
{
    struct world *world = user->chronicle->world;
    const struct operation *original = world_one_in(world, 10) ? user->stored_with_key : NULL;
    struct operation *operation =
        chronicle_begin(user->chronicle, user->number,
                        original ? original->store : (unsigned)world_below(world, STORES));
    byte_vector body = {0};
    operation->original = original;
    if (!original && (user->number == 0 || world_one_in(world, 5))) {
        make_read(world, operation, &body);
    } else {
        if (!original)
            choose_append(user, operation);
        make_append(world, operation, original ? original : operation, &body);
    }
    operation->call.body = slice_take(&body);
    operation->call.timeout = user->timeout;
    caller_start(&user->caller, &operation->call);
}

static void call_some(void *subject, uint64_t unused)
{
    struct event_user *user = subject;
    struct world *world = user->chronicle->world;
    if (actor_defers(&user->actor, call_some, user, unused))
        return;
    actor_enter(&user->actor);
    /* Most programs have no need of the leader, and so do not hear of a new map from it. */
    if (!user->caller.is_asking || user->caller.question.done)
        link_close(&user->control.link);
    for (uint64_t burst = 1 + world_below(world, 7); burst > 0 && user->calls_left > 0;
         burst--, user->calls_left--)
        call_once(user);
    actor_leave(&user->actor);
    if (user->calls_left > 0)
        world_schedule(world, world_below(world, 8 * user->pause), call_some, user, 0);
}

void event_user_go(struct event_user *user, uint64_t calls, uint64_t duration)
{
    user->calls_left = calls;
    user->pause = duration / calls;
    world_schedule(user->chronicle->world, 0, call_some, user, 0);
}

void event_user_free(struct event_user *user)
{
    actor_shut_down(&user->actor);
    caller_free(&user->caller);
    control_free(&user->control);
}

static const char *const store_topics[STORES] = {"events/a", "events/ab", "events/b", "events/c"};

static void follow(void *owner)
{
    struct subscribing_user *user = owner;
    for (unsigned store = 0; store < STORES; store++) {
        cutlog_record record;
        struct error error;
        cutlog_status status;
        while ((status = reader_next(&user->readers[store], &record, &error)) == CUTLOG_OK)
            chronicle_on_record(user->chronicle, store, &record);
        REQUIRE(user->chronicle->world, status == CUTLOG_TIMEOUT,
                "a store's topic cannot be read: %s", error.message);
        reader_advance(&user->readers[store]);
    }
}

void subscribing_user_init(struct subscribing_user *user, struct chronicle *chronicle)
{
    *user = (struct subscribing_user){.chronicle = chronicle};
    actor_boot_client(&user->actor, chronicle->world, &user->network, follow, user);
    for (size_t store = 0; store < STORES; store++) {
        reader_init(&user->readers[store], &user->network);
        reader_start(&user->readers[store],
                     &(struct reader_plan){.query.topic = store_topics[store], .end = UINT64_MAX});
    }
    actor_leave(&user->actor);
}

void subscribing_user_free(struct subscribing_user *user)
{
    actor_shut_down(&user->actor);
    for (size_t store = 0; store < STORES; store++)
        reader_free(&user->readers[store]);
}
