/* The rules for topics, tags and records. Clients apply them to fail early, servers to be safe. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "wire/batch.h"
#include "wire/message.h"

/* `kind` is "topic", "tag" or the like, for the message. */
bool name_is_valid(const char *kind, const char *name, struct error *error);

bool has_control_character(const char *text);
/* `what` is such as "a record". The limit is in whole MiB. */
bool size_is_within(const char *what, size_t size, size_t limit, struct error *error);
/* Where the tag first is among these, or `count`. */
size_t tag_index(const char *const *tags, size_t count, const char *tag);
/* For cutlog's own consumers. Only they append to it, and users' trims leave it alone. */
bool topic_is_reserved(const char *topic);
/* Valid, and neither reserved nor a snapshot. */
bool topic_is_writable(const char *topic, struct error *error);

bool is_users_claim(const char *name, struct error *error);
/* One of a claim's topics allows itself or, if it ends in a slash, all that start with it. */
bool claim_allows(const char *claim, string_span allowed, const char *topic, struct error *error);

/* ERROR_CONFLICT unless its epoch is the one expected. */
bool claim_is_at(const char *name, uint64_t epoch, uint64_t expected, struct error *error);

/* Checks the counts, the names and the topics. */
bool claim_is_valid(const struct msg_claim *claim, struct error *error);

/* A consumer's active member is deposed after this long without a sign of life. */
#define CONSUMER_LEASE (2 * SECOND)

/* The claim that a named consumer's active member has. Users' claims cannot start with "$". */
struct claim_name {
    char text[NAME_BYTES_MAX + sizeof "$consumer/"];
};
struct claim_name consumer_claim(const char *consumer);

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

#define SNAPSHOT_PREFIX "snapshots/"

static inline bool topic_is_snapshot(const char *topic)
{
    return strncmp(topic, SNAPSHOT_PREFIX, strlen(SNAPSHOT_PREFIX)) == 0;
}

/* Checks the names, counts and ranges. */
bool topic_command_is_valid(const struct msg_topic *command, struct error *error);
