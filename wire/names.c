#include "wire/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistr.h>

#include "base/limits.h"
#include "base/memory.h"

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

bool topic_is_writable(const char *topic, struct error *error)
{
    static const char *const reserved[] = {"$", "events/", "accounts/", "geo/"};
    if (!name_is_valid("topic", topic, error))
        return false;
    for (size_t i = 0; i < LENGTH(reserved); i++)
        if (strncmp(topic, reserved[i], strlen(reserved[i])) == 0)
            return FAIL(error, ERROR_INVALID, "topics that start with \"%s\" are reserved",
                        reserved[i]);
    return true;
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
        if (!name_is_valid("claim's name", *name + (is_consumers ? prefix : 0), error))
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
    if (record->size > RECORD_BYTES_MAX)
        return FAIL(error, ERROR_INVALID,
                    "a record of %zu bytes is over the limit of %zu MiB (%zu bytes)", record->size,
                    RECORD_BYTES_MAX / MIB, RECORD_BYTES_MAX);
    if (record->tag_count > TAGS_MAX)
        return FAIL(error, ERROR_INVALID, "a record with %zu tags is over the limit of %d",
                    record->tag_count, TAGS_MAX);
    for (size_t i = 0; i < record->tag_count; i++)
        if (!name_is_valid("tag", record->tags[i], error))
            return false;
    return true;
}
