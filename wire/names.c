#include "wire/names.h"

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
