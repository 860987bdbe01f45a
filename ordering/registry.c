#include "ordering/registry.h"

#include "base/checksum.h"
#include "base/memory.h"

/* Covers a string's or an entry's framing in a snapshot. */
enum { OVERHEAD = 24 };

uint64_t claim_key(const char *name)
{
    return fingerprint(name) | 1;
}

static size_t place_of_claim(const struct registry *registry, uint64_t key)
{
    return vector_search(&registry->claims, claim, claim->key < key);
}

static size_t place_of_bookmark(const struct registry *registry, const char *name)
{
    return vector_search(&registry->bookmarks, bookmark, strcmp(bookmark->name, name) < 0);
}

struct claim *registry_claim_with_key(const struct registry *registry, uint64_t key)
{
    size_t at = place_of_claim(registry, key);
    bool found = at < registry->claims.count && registry->claims.items[at].key == key;
    return found ? &registry->claims.items[at] : NULL;
}

struct claim *registry_claim(const struct registry *registry, const char *name)
{
    struct claim *claim = registry_claim_with_key(registry, claim_key(name));
    return claim && strcmp(claim->name, name) == 0 ? claim : NULL;
}

struct bookmark *registry_bookmark(const struct registry *registry, const char *name)
{
    size_t at = place_of_bookmark(registry, name);
    bool found =
        at < registry->bookmarks.count && strcmp(registry->bookmarks.items[at].name, name) == 0;
    return found ? &registry->bookmarks.items[at] : NULL;
}

const struct bookmark *registry_lowest_hold(const struct registry *registry, const char *topic)
{
    const struct bookmark *lowest = NULL;
    vector_each (bookmark, &registry->bookmarks)
        if (bookmark->facts.holds &&
            (!lowest || bookmark->facts.position < lowest->facts.position) &&
            (!*topic || !*bookmark->topic || strcmp(topic, bookmark->topic) == 0))
            lowest = bookmark;
    return lowest;
}

size_t registry_weight(const char *name, string_span topics)
{
    size_t weight = strlen(name) + OVERHEAD;
    vector_each (topic, &topics)
        weight += strlen(*topic) + OVERHEAD;
    return weight;
}

bool registry_has_room(const struct registry *registry, size_t weight, struct error *error)
{
    return registry->bytes + weight <= REGISTRY_BYTES_MAX ||
           FAIL(error, ERROR_INVALID,
                "the claims, holds and consumers are at their limit of %zu MiB of names",
                REGISTRY_BYTES_MAX / MIB);
}

void registry_add_claim(struct registry *registry, const char *name, uint64_t epoch,
                        string_span topics)
{
    struct claim claim = {claim_key(name), epoch, copy_string(name)};
    vector_each (topic, &topics)
        vector_push(&claim.topics, copy_string(*topic));
    size_t at = place_of_claim(registry, claim.key);
    vector_insert(&registry->claims, at, claim);
    registry->bytes += registry_weight(name, topics);
}

struct bookmark *registry_add_bookmark(struct registry *registry, const char *name,
                                       const char *topic, struct bookmark_facts facts)
{
    size_t at = place_of_bookmark(registry, name);
    vector_insert(&registry->bookmarks, at,
                  (struct bookmark){copy_string(name), copy_string(topic), facts});
    registry->bytes += registry_weight(name, (string_span){&topic, 1});
    return &registry->bookmarks.items[at];
}

void registry_remove_claim(struct registry *registry, struct claim *claim)
{

    registry->bytes -= registry_weight(claim->name, claim_topics(claim));
    vector_each (topic, &claim->topics)
        free(*topic);
    vector_free(&claim->topics);
    free(claim->name);
    size_t at = (size_t)(claim - registry->claims.items);
    vector_remove(&registry->claims, at);
}

void registry_remove_bookmark(struct registry *registry, struct bookmark *bookmark)
{

    const char *topic = bookmark->topic;
    registry->bytes -= registry_weight(bookmark->name, (string_span){&topic, 1});
    free(bookmark->name);
    free(bookmark->topic);
    size_t at = (size_t)(bookmark - registry->bookmarks.items);
    vector_remove(&registry->bookmarks, at);
}

void listing_add_claims(struct listing *listing, const struct registry *registry)
{
    vector_each (claim, &registry->claims) {
        vector_push(&listing->claims, (struct claim_facts){claim->epoch, claim->topics.count});
        vector_push(&listing->names, claim->name);
        vector_append(&listing->names, claim->topics.items, claim->topics.count);
    }
}

void listing_add_bookmarks(struct listing *listing, const struct registry *registry)
{
    vector_each (bookmark, &registry->bookmarks) {
        vector_push(&listing->bookmarks, bookmark->facts);
        vector_push(&listing->names, bookmark->name);
        vector_push(&listing->names, bookmark->topic);
    }
}

struct msg_registry listing_message(const struct listing *listing)
{
    return (struct msg_registry){SPAN_OF(&listing->claims), SPAN_OF(&listing->bookmarks),
                                 SPAN_OF(&listing->names)};
}

void listing_free(struct listing *listing)
{
    vector_free(&listing->claims);
    vector_free(&listing->bookmarks);
    vector_free(&listing->names);
}

bool registry_import(struct registry *registry, const struct msg_registry *source)
{
    const char *const *names = source->names.items;
    size_t next = 0;
    vector_each (claim, &source->claims) {
        if (claim->topics >= source->names.count - next)
            return false;
        registry_add_claim(registry, names[next], claim->epoch,
                           (string_span){names + next + 1, claim->topics});
        next += 1 + claim->topics;
    }
    if (source->names.count - next != 2 * source->bookmarks.count)
        return false;
    vector_each (facts, &source->bookmarks) {
        registry_add_bookmark(registry, names[next], names[next + 1], *facts);
        next += 2;
    }
    return true;
}

void registry_free(struct registry *registry)
{
    while (registry->claims.count > 0)
        registry_remove_claim(registry, &vector_last(&registry->claims));
    while (registry->bookmarks.count > 0)
        registry_remove_bookmark(registry, &vector_last(&registry->bookmarks));
    vector_free(&registry->claims);
    vector_free(&registry->bookmarks);
}
