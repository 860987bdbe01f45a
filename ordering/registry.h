/* The catalogue's tables of claims and bookmarks. claims.c and bookmarks.c have their rules. */
#pragma once

#include "base/error.h"
#include "wire/message.h"

struct claim {
    uint64_t key; /* Stands for the name in segments. No two claims share one. */
    uint64_t epoch;
    char *name;
    VECTOR(char *) topics;
    uint64_t checked_at; /* Not replicated: when this leader last heard from the holder. */
};

struct bookmark {
    char *name, *topic;
    struct bookmark_facts facts;
};

/* All zero when empty. */
struct registry {
    VECTOR(struct claim) claims;       /* By key. */
    VECTOR(struct bookmark) bookmarks; /* By name. */
    size_t bytes;
};

uint64_t claim_key(const char *name);

static inline string_span claim_topics(const struct claim *claim)
{
    return (string_span){(const char *const *)claim->topics.items, claim->topics.count};
}

/* These return NULL if there is none. */
struct claim *registry_claim_with_key(const struct registry *registry, uint64_t key);
struct claim *registry_claim(const struct registry *registry, const char *name);
struct bookmark *registry_bookmark(const struct registry *registry, const char *name);

/* Of those that cover the topic or, if that is empty, of all. */
const struct bookmark *registry_lowest_hold(const struct registry *registry, const char *topic);

/* What an entry of this name, with these topics, counts against REGISTRY_BYTES_MAX. */
size_t registry_weight(const char *name, string_span topics);
bool registry_has_room(const struct registry *registry, size_t weight, struct error *error);

/* The name must be free. They copy the strings. */
void registry_add_claim(struct registry *registry, const char *name, uint64_t epoch,
                        string_span topics);
struct bookmark *registry_add_bookmark(struct registry *registry, const char *name,
                                       const char *topic, struct bookmark_facts facts);

void registry_remove_claim(struct registry *registry, struct claim *claim);
void registry_remove_bookmark(struct registry *registry, struct bookmark *bookmark);

/* The tables as a message, which borrows from the registry. All zero when empty. */
struct listing {
    VECTOR(struct claim_facts) claims;
    VECTOR(struct bookmark_facts) bookmarks;
    string_vector names;
};
/* Claims must be added first. */
void listing_add_claims(struct listing *listing, const struct registry *registry);
void listing_add_bookmarks(struct listing *listing, const struct registry *registry);
struct msg_registry listing_message(const struct listing *listing);
void listing_free(struct listing *listing);

/* Fills an empty registry. False if the message makes no sense. */
bool registry_import(struct registry *registry, const struct msg_registry *source);
void registry_free(struct registry *registry);
