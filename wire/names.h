/* The rules for topics, tags and records. Clients apply them to fail early, servers to be safe. */
#pragma once

#include "base/error.h"
#include "wire/batch.h"

/* `kind` is "topic" or "tag", for the message. */
bool name_is_valid(const char *kind, const char *name, struct error *error);

/* Valid, and not reserved for cutlog's own consumers. */
bool topic_is_writable(const char *topic, struct error *error);

/* Checks the size and the tags. */
bool record_is_within_limits(const struct record *record, struct error *error);

/* `previous` may be NULL. A program usually passes one pointer again and again. */
static inline bool same_topic(const char *topic, const char *previous)
{
    return previous && (topic == previous || strcmp(topic, previous) == 0);
}

static inline bool topic_is_system(const char *topic)
{
    return topic[0] == '$';
}
