#include "wire/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistr.h>

#include "base/limits.h"
#include "base/memory.h"

/* cutlog's own records have room for the largest that users can give, and for what goes with it. */
#define RESERVED_SLACK (16 * KIB)

bool name_is_valid(const char *kind, const char *name, struct error *error)
{
    size_t length = name ? strlen(name) : 0;
    if (length == 0)
        return FAIL(error, ERROR_INVALID, "a %s cannot be empty", kind);
    if (length > NAME_BYTES_MAX)
        return FAIL(error, ERROR_INVALID, "a %s of %zu bytes is over the limit of %d bytes", kind,
                    length, NAME_BYTES_MAX);
    if (u8_check((const uint8_t *)name, length))
        return FAIL(error, ERROR_INVALID, "a %s must be UTF-8", kind);
    return true;
}

bool has_control_character(const char *text)
{
    while (*text && !(isascii(*text) && iscntrl(*text)))
        text++;
    return *text != '\0';
}

bool size_is_within(const char *what, size_t size, size_t limit, struct error *error)
{
    return size <= limit ||
           FAIL(error, ERROR_INVALID, "%s of %zu bytes is over the limit of %zu MiB (%zu bytes)",
                what, size, limit / MIB, limit);
}

size_t tag_index(const char *const *tags, size_t count, const char *tag)
{
    size_t at = 0;
    while (at < count && strcmp(tags[at], tag) != 0)
        at++;
    return at;
}

static const char *reserved_prefix(const char *topic)
{
    static const char *const reserved[] = {"$", "events/", "accounts/", "geo/"};
    for (size_t i = 0; i < LENGTH(reserved); i++)
        if (*topic == *reserved[i] && strncmp(topic, reserved[i], strlen(reserved[i])) == 0)
            return reserved[i];
    return NULL;
}

bool topic_is_reserved(const char *topic)
{
    return reserved_prefix(topic) != NULL;
}

bool topic_is_writable(const char *topic, struct error *error)
{
    if (!name_is_valid("topic", topic, error))
        return false;
    if (topic_is_snapshot(topic))
        return FAIL(error, ERROR_INVALID,
                    "topics that start with \"%s\" are snapshots, which are read-only",
                    SNAPSHOT_PREFIX);
    const char *prefix = reserved_prefix(topic);
    return !prefix ||
           FAIL(error, ERROR_INVALID, "topics that start with \"%s\" are reserved", prefix);
}

bool is_users_claim(const char *name, struct error *error)
{
    return name_is_valid("claim's name", name, error) &&
           (name[0] != '$' ||
            FAIL(error, ERROR_INVALID, "claims that start with \"$\" are reserved"));
}

bool claim_allows(const char *claim, string_span allowed, const char *topic, struct error *error)
{
    vector_each (item, &allowed) {
        size_t length = strlen(*item);
        bool is_prefix = length > 0 && (*item)[length - 1] == '/';
        if (strncmp(topic, *item, length + !is_prefix) == 0)
            return true;
    }
    return FAIL(error, ERROR_INVALID, "the claim \"%s\" does not allow the topic \"%s\"", claim,
                topic);
}

bool claim_is_at(const char *name, uint64_t epoch, uint64_t expected, struct error *error)
{
    if (epoch == expected)
        return true;
    if (epoch == 0)
        return FAIL(error, ERROR_CONFLICT, "nobody has the claim \"%s\"", name);
    return FAIL(error, ERROR_CONFLICT, "the claim \"%s\" is at epoch %" PRIu64 ", not %" PRIu64,
                name, epoch, expected);
}

bool claim_is_valid(const struct msg_claim *claim, struct error *error)
{
    size_t count = claim->changes.count, topics = 0, prefix = strlen(consumer_claim("").text);
    if (count == 0 || count > CLAIM_CHANGES_MAX)
        return FAIL(error, ERROR_INVALID, "a claim takes 1 to %d names, not %zu", CLAIM_CHANGES_MAX,
                    count);
    vector_each (change, &claim->changes) {
        if (change->topics > CLAIM_TOPICS_MAX)
            return FAIL(error, ERROR_INVALID, "a claim with %u topics is over the limit of %d",
                        change->topics, CLAIM_TOPICS_MAX);
        topics += change->topics;
    }
    if (claim->names.count != count || claim->topics.count != topics)
        return FAIL(error, ERROR_INVALID, "the claim is malformed");
    vector_each (name, &claim->names) {
        bool is_consumers = strncmp(*name, consumer_claim("").text, prefix) == 0;
        if (is_consumers ? !name_is_valid("claim's name", *name + prefix, error)
                         : !is_users_claim(*name, error))
            return false;
    }
    vector_each (topic, &claim->topics)
        if (!topic_is_writable(*topic, error))
            return false;
    return true;
}

struct claim_name consumer_claim(const char *consumer)
{
    struct claim_name name;
    snprintf(name.text, sizeof name.text, "$consumer/%s", consumer);
    return name;
}

bool record_is_within_limits(const struct record *record, struct error *error)
{
    bool has_slack =
        record->size > RECORD_BYTES_MAX && record->topic && topic_is_reserved(record->topic);
    if (!size_is_within("a record", record->size - (has_slack ? RESERVED_SLACK : 0),
                        RECORD_BYTES_MAX, error))
        return false;
    if (record->tag_count > TAGS_MAX)
        return FAIL(error, ERROR_INVALID, "a record with %zu tags is over the limit of %d",
                    record->tag_count, TAGS_MAX);
    for (size_t i = 0; i < record->tag_count; i++)
        if (!name_is_valid("tag", record->tags[i], error))
            return false;
    return true;
}

static bool is_topic_or_snapshot(const char *topic, struct error *error)
{
    return name_is_valid("topic", topic, error) &&
           (topic_is_snapshot(topic) || topic_is_writable(topic, error));
}

static bool snapshot_is_valid(const struct msg_topic *command, struct error *error)
{
    if (!name_is_valid("snapshot's name", command->topic, error))
        return false;
    if (!topic_is_snapshot(command->topic) || !command->topic[strlen(SNAPSHOT_PREFIX)])
        return FAIL(error, ERROR_INVALID, "a snapshot's name is such as \"%smonday\"",
                    SNAPSHOT_PREFIX);
    if (command->sources.count == 0 || command->sources.count > SNAPSHOT_SOURCES_MAX)
        return FAIL(error, ERROR_INVALID, "a snapshot is of 1 to %d topics, not %zu",
                    SNAPSHOT_SOURCES_MAX, command->sources.count);
    vector_each (source, &command->sources)
        if (!is_topic_or_snapshot(*source, error))
            return false;
    return true;
}

static bool ranges_are_valid(const struct msg_topic *command, struct error *error)
{
    if (command->ranges.count == 0 || command->ranges.count > DROP_RANGES_MAX)
        return FAIL(error, ERROR_INVALID, "a drop takes 1 to %d ranges, not %zu", DROP_RANGES_MAX,
                    command->ranges.count);
    vector_each (range, &command->ranges)
        if (range->first == 0 || range->first >= range->end)
            return FAIL(error, ERROR_INVALID,
                        "a range starts at position 1 or later, and ends after it starts");
    return true;
}

bool topic_command_is_valid(const struct msg_topic *command, struct error *error)
{
    switch (command->action) {
    case TOPIC_RETAIN:
    case TOPIC_SHRINK:
        return topic_is_writable(command->topic, error);
    case TOPIC_DELETE:
        return is_topic_or_snapshot(command->topic, error);
    case TOPIC_SNAPSHOT:
        return snapshot_is_valid(command, error);
    case TOPIC_DROP:
        return topic_is_writable(command->topic, error) && ranges_are_valid(command, error);
    default:
        return command->action == TOPIC_ARCHIVE ||
               FAIL(error, ERROR_INVALID, "there is no such action");
    }
}
