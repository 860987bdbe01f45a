/* Holds, and the positions of named consumers. */
#include <inttypes.h>

#include "base/memory.h"
#include "ordering/commands.h"
#include "wire/names.h"

static const char *kind_of(const struct bookmark *bookmark)
{
    return bookmark->facts.is_consumer ? "consumer" : "hold";
}

bool holds_allow(const struct registry *registry, const char *deed, const char *topic,
                 uint64_t before, struct error *error)
{
    const struct bookmark *hold = registry_lowest_hold(registry, topic);
    return !hold || hold->facts.position >= before ||
           FAIL(error, ERROR_CONFLICT,
                "cannot %s position %" PRIu64
                ": the %s \"%s\" holds the log from position %" PRIu64,
                deed, before, kind_of(hold), hold->name, hold->facts.position);
}

static bool is_in_log(const struct catalogue *catalogue, const char *topic, uint64_t position,
                      struct error *error)
{
    uint64_t first = trims_first(&catalogue->trims, topic);
    if (position == 0 || position > catalogue->tail + 1)
        return FAIL(error, ERROR_INVALID,
                    "there is no position %" PRIu64 ": the next will be %" PRIu64, position,
                    catalogue->tail + 1);
    return position >= first ||
           FAIL(error, ERROR_TRIMMED,
                "position %" PRIu64 " is trimmed: the first position left is %" PRIu64, position,
                first);
}

static struct bookmark *create(struct catalogue *catalogue, const struct msg_bookmark *command,
                               struct bookmark_facts facts, struct error *error)
{
    size_t weight = registry_weight(command->name, (string_span){&command->topic, 1});
    if (!is_in_log(catalogue, command->topic, facts.position, error) ||
        !registry_has_room(&catalogue->registry, weight, error))
        return NULL;
    return registry_add_bookmark(&catalogue->registry, command->name, command->topic, facts);
}

/* A position in one topic says nothing of what was read in another. */
static bool is_same(const struct bookmark *bookmark, const struct msg_bookmark *command,
                    bool is_consumer, struct error *error)
{
    if (bookmark->facts.is_consumer != is_consumer)
        return FAIL(error, ERROR_INVALID, "\"%s\" is a %s", bookmark->name, kind_of(bookmark));
    if (strcmp(bookmark->topic, command->topic) == 0)
        return true;
    if (!*bookmark->topic)
        return FAIL(error, ERROR_INVALID, "the %s \"%s\" is for all topics", kind_of(bookmark),
                    bookmark->name);
    return FAIL(error, ERROR_INVALID, "the %s \"%s\" is for the topic \"%s\"", kind_of(bookmark),
                bookmark->name, bookmark->topic);
}

static bool hold(struct catalogue *catalogue, struct bookmark *bookmark,
                 const struct msg_bookmark *command, struct error *error)
{
    if (!bookmark)
        return create(catalogue, command, (struct bookmark_facts){command->position, true}, error);
    if (!is_same(bookmark, command, false, error) ||
        !is_in_log(catalogue, bookmark->topic, command->position, error))
        return false;
    bookmark->facts.position = command->position;
    return true;
}

static bool join(struct catalogue *catalogue, struct bookmark *bookmark,
                 const struct msg_bookmark *command, struct msg_answer *answer, struct error *error)
{
    uint64_t start =
        command->position ? command->position : trims_first(&catalogue->trims, command->topic);
    if (!bookmark)
        bookmark = create(catalogue, command, (struct bookmark_facts){start, false, true}, error);
    if (!bookmark || !is_same(bookmark, command, true, error) ||
        (command->holds && !is_in_log(catalogue, bookmark->topic, bookmark->facts.position, error)))
        return false;
    bookmark->facts.holds |= command->holds;
    answer->position = bookmark->facts.position;
    return true;
}

static bool change_consumer(struct catalogue *catalogue, uint64_t slot, struct bookmark *bookmark,
                            const struct msg_bookmark *command, struct error *error)
{
    struct registry *registry = &catalogue->registry;
    if (!bookmark || !bookmark->facts.is_consumer)
        return FAIL(error, ERROR_INVALID, "there is no consumer \"%s\"", command->name);
    if (command->action == BOOKMARK_COMMIT) {
        uint64_t position = MIN(command->position, catalogue->tail + 1);
        bookmark->facts.position = MAX(bookmark->facts.position, position);
        return true;
    }
    if (command->action == BOOKMARK_DELETE)
        registry_remove_bookmark(registry, bookmark);
    else if (is_in_log(catalogue, bookmark->topic, command->position, error))
        bookmark->facts.position = command->position;
    else
        return false;
    retire_claim(catalogue, slot, consumer_claim(command->name).text);
    return true;
}

static bool release(struct registry *registry, struct bookmark *bookmark, const char *name,
                    struct error *error)
{
    if (!bookmark)
        return FAIL(error, ERROR_INVALID, "there is no hold or consumer \"%s\"", name);
    bookmark->facts.holds = false;
    if (!bookmark->facts.is_consumer)
        registry_remove_bookmark(registry, bookmark);
    return true;
}

bool apply_bookmark(struct catalogue *catalogue, uint64_t slot, const struct msg_bookmark *command,
                    struct msg_answer *answer, struct error *error)
{
    struct registry *registry = &catalogue->registry;
    bool is_members = command->action == BOOKMARK_JOIN || command->action == BOOKMARK_COMMIT;
    if (!name_is_valid("name", command->name, error) ||
        (*command->topic && !name_is_valid("topic", command->topic, error)))
        return false;
    const struct claim *claim = registry_claim(registry, consumer_claim(command->name).text);
    if (is_members && (!claim || claim->epoch != command->epoch))
        return FAIL(error, ERROR_CONFLICT,
                    "this is no longer the active member of the consumer \"%s\"", command->name);

    struct bookmark *bookmark = registry_bookmark(registry, command->name);
    switch (command->action) {
    case BOOKMARK_HOLD:
        return hold(catalogue, bookmark, command, error);
    case BOOKMARK_RELEASE:
        return release(registry, bookmark, command->name, error);
    case BOOKMARK_JOIN:
        return join(catalogue, bookmark, command, answer, error);
    case BOOKMARK_COMMIT:
    case BOOKMARK_SEEK:
    case BOOKMARK_DELETE:
        return change_consumer(catalogue, slot, bookmark, command, error);
    default:
        return FAIL(error, ERROR_INVALID, "there is no such action");
    }
}
