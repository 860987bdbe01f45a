#include "tests/sim/chronicle.h"

#include <inttypes.h>

#include "base/memory.h"

const char *const store_names[STORES] = {"a", "ab", "b", "c"};
const char *const type_names[EVENT_TYPES] = {"Opened", "Paid", "Paid twice"};
const char *const tag_names[EVENT_TAGS] = {"t", "t:1", "t:2", "u", "v"};

struct operation *chronicle_begin(struct chronicle *chronicle, unsigned user, unsigned store)
{
    struct operation *operation = NEW(struct operation);
    *operation = (struct operation){.id = chronicle->operations.count,
                                    .user = user,
                                    .store = store,
                                    .stream = -1,
                                    .floor = chronicle->known[store]};
    vector_push(&chronicle->operations, operation);
    return operation;
}

static struct seen_event identify(const struct chronicle *chronicle, uint64_t number,
                                  struct slice data)
{
    struct fields fields = {data};
    struct seen_event seen = {number, .operation = take_u64(&fields)};
    seen.index = take_u64(&fields);
    REQUIRE(chronicle->world, !fields.is_broken && seen.operation < chronicle->operations.count,
            "event %" PRIu64 " was never appended", number);
    return seen;
}

static void take_page(struct chronicle *chronicle, struct operation *operation)
{
    struct fields entries = {operation->call.answer};
    struct event parsed;
    struct slice header = take_bytes(&entries, sizeof operation->page);
    vector_copy(&operation->page, header.data, header.size);
    for (cutlog_event event; take_entry(&entries, &parsed, &event);) {
        vector_push(&operation->seen, identify(chronicle, event.number, parsed.data));
        vector_last(&operation->seen).version = event.version;
    }
    REQUIRE(chronicle->world, fields_are_spent(&entries), "a page is broken");
    operation->head = operation->page.head;
}

void chronicle_end(struct chronicle *chronicle, struct operation *operation)
{
    struct world *world = chronicle->world;
    enum error_code code = operation->call.code;
    operation->is_over = true;
    operation->horizon = chronicle->operations.count;
    if (!code && operation->is_read)
        take_page(chronicle, operation);
    else if (!code)
        operation->head = take_u64(&(struct fields){operation->call.answer});
    world_trace(world, "operation %" PRIu64 " on %s ends: code %d, head %" PRIu64, operation->id,
                store_names[operation->store], code, operation->head);
    REQUIRE(world, code != ERROR_INVALID, "%.*s", (int)operation->call.answer.size,
            (const char *)operation->call.answer.data);
    chronicle->known[operation->store] = MAX(chronicle->known[operation->store], operation->head);
    world->milestones[SAW_CALL_RESENT] += operation->call.message.is_resent;
    world->milestones[SAW_CONDITION_FAILED] += code == ERROR_CONFLICT;
    world->milestones[SAW_CALL_UNKNOWN] += code == ERROR_UNKNOWN;
    world->milestones[SAW_CALL_FULL] += code == ERROR_FULL;
    world->milestones[SAW_KEY_REPEATED] += !code && operation->original;
    world->milestones[SAW_PAGE_CUT_SHORT] += operation->page.resume != 0;
    call_release(&operation->call);
}

void chronicle_on_record(struct chronicle *chronicle, unsigned store, const cutlog_record *record)
{
    struct event event;
    struct event_stamp stamp;
    char type[NAME_BYTES_MAX + 1];
    struct record logged = {record->topic, record->data, record->size, record->tags,
                            record->tag_count};
    REQUIRE(chronicle->world,
            event_from_record(&logged, &event, &stamp, type) &&
                stamp.number == chronicle->logged[store].count + 1,
            "the log of %s does not go on with event %zu", store_names[store],
            chronicle->logged[store].count + 1);
    struct seen_event seen = identify(chronicle, stamp.number, event.data);
    struct operation *append = chronicle->operations.items[seen.operation];
    REQUIRE(chronicle->world,
            seen.index == 0 ? !append->first_number
                            : append->first_number + seen.index == stamp.number,
            "operation %" PRIu64 " is stored twice, or in parts", append->id);
    append->first_number = stamp.number - seen.index;
    vector_push(&chronicle->logged[store], seen);
    chronicle->known[store] = MAX(chronicle->known[store], stamp.number);
}

static struct shape shape_of(const struct chronicle *chronicle, unsigned store, uint64_t number)
{
    struct seen_event seen = chronicle->logged[store].items[number - 1];
    return chronicle->operations.items[seen.operation]->events[seen.index];
}

static bool matches(const struct operation *operation, struct shape event)
{
    for (const struct shape *item = operation->items;
         item < operation->items + operation->item_count; item++)
        if ((!item->types || item->types & event.types) && (item->tags & event.tags) == item->tags)
            return true;
    return operation->item_count == 0;
}

static uint64_t version_at(const struct chronicle *chronicle, unsigned store, int tag,
                           uint64_t head)
{
    uint64_t version = 0;
    for (uint64_t number = 1; number <= head; number++)
        version += shape_of(chronicle, store, number).tags >> tag & 1;
    return version;
}

static bool conditions_hold(const struct chronicle *chronicle, const struct operation *append,
                            uint64_t head)
{
    for (uint64_t number = append->after + 1; append->has_condition && number <= head; number++)
        if (matches(append, shape_of(chronicle, append->store, number)))
            return false;
    return append->stream < 0 ||
           version_at(chronicle, append->store, append->stream, head) == append->version;
}

/* The highest head that the store could have had when the operation ended. */
static uint64_t ceiling_of(const struct chronicle *chronicle, const struct operation *operation)
{
    uint64_t head = 0;
    while (head < chronicle->logged[operation->store].count &&
           chronicle->logged[operation->store].items[head].operation < operation->horizon)
        head++;
    return head;
}

static void check_append(const struct chronicle *chronicle, const struct operation *append)
{
    struct world *world = chronicle->world;
    enum error_code code = append->call.code;
    uint64_t last = append->first_number + append->event_count - 1;
    if (append->original) {
        REQUIRE(world, code != ERROR_CONFLICT && (code || append->head == append->original->head),
                "operation %" PRIu64 " did not get its key's first answer", append->id);
    } else if (append->first_number) {
        REQUIRE(world, code == ERROR_UNKNOWN || (!code && append->head == last),
                "operation %" PRIu64 " is stored, and was told otherwise", append->id);
        REQUIRE(
            world,
            append->first_number > append->floor && last <= chronicle->logged[append->store].count,
            "operation %" PRIu64 " is before an event that was known when it began", append->id);
        REQUIRE(world, conditions_hold(chronicle, append, append->first_number - 1),
                "operation %" PRIu64 " is stored against its condition", append->id);
    } else {
        REQUIRE(world, code, "operation %" PRIu64 " was acknowledged, and is lost", append->id);
        uint64_t head = append->floor, ceiling = ceiling_of(chronicle, append);
        while (code == ERROR_CONFLICT && head <= ceiling &&
               conditions_hold(chronicle, append, head))
            head++;
        REQUIRE(world, head <= ceiling, "operation %" PRIu64 " was refused for no reason",
                append->id);
    }
}

/* A search from a version is of one tag. */
static bool is_wanted(const struct chronicle *chronicle, const struct operation *read,
                      uint64_t number, uint64_t *version)
{
    const struct event_search *search = &read->search;
    if (number < search->first || number > search->last ||
        !matches(read, shape_of(chronicle, read->store, number)))
        return false;
    *version = search->version
                   ? version_at(chronicle, read->store, __builtin_ctz(read->items[0].tags), number)
                   : 0;
    return search->is_backwards ? *version <= search->version : *version >= search->version;
}

static void check_read(const struct chronicle *chronicle, const struct operation *read)
{
    struct world *world = chronicle->world;
    REQUIRE(world, read->head >= read->floor && read->head <= ceiling_of(chronicle, read),
            "operation %" PRIu64 " read a head that was not the store's", read->id);
    size_t given = 0;
    for (uint64_t step = 0, version; step < read->head; step++) {
        uint64_t number = read->search.is_backwards ? read->head - step : step + 1;
        if (number == read->page.resume)
            break;
        if (!is_wanted(chronicle, read, number, &version))
            continue;
        struct seen_event logged = chronicle->logged[read->store].items[number - 1];
        const struct seen_event *seen =
            given < read->seen.count ? &read->seen.items[given++] : NULL;
        REQUIRE(world,
                seen && seen->number == number && seen->operation == logged.operation &&
                    (!version || seen->version == version),
                "operation %" PRIu64 " missed event %" PRIu64, read->id, number);
    }
    REQUIRE(world, given == read->seen.count && given <= read->search.limit,
            "operation %" PRIu64 " read too much", read->id);
}

static void check_order(const struct chronicle *chronicle, const struct operation *append,
                        uint64_t latest[][STORES])
{
    if (append->call.code || !append->first_number)
        return;
    REQUIRE(chronicle->world, append->first_number > latest[append->user][append->store],
            "operation %" PRIu64 " overtook one of its client's", append->id);
    latest[append->user][append->store] = append->first_number;
}

void chronicle_check(struct chronicle *chronicle)
{
    uint64_t latest[ACTORS_MAX][STORES] = {0};
    vector_each (operation, &chronicle->operations) {
        if (!(*operation)->is_read) {
            check_append(chronicle, *operation);
            check_order(chronicle, *operation, latest);
        } else if (!(*operation)->call.code) {
            check_read(chronicle, *operation);
        }
    }
}

void chronicle_free(struct chronicle *chronicle)
{
    vector_each (operation, &chronicle->operations) {
        vector_free(&(*operation)->seen);
        free(*operation);
    }
    vector_free(&chronicle->operations);
    for (size_t store = 0; store < STORES; store++)
        vector_free(&chronicle->logged[store]);
}
