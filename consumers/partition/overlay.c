#include "consumers/partition/overlay.h"

#include <bsd/sys/tree.h>
#include <uthash.h>
#include <xxhash.h>

#include "base/memory.h"

/* A decision looks at a few keys, and then writes them. */
enum { WANTED = 64 };

/* Its key and value follow it. */
struct entry {
    UT_hash_handle hh;
    RB_ENTRY(entry) links;
    struct slice key, value;
    uint64_t flight;
    bool is_wanted, is_replaced, is_sorted;
};

static int compare(const struct entry *a, const struct entry *b)
{
    return key_compare(a->key, b->key);
}

RB_HEAD(tree, entry);
RB_GENERATE_INTERNAL(tree, entry, links, compare, static inline)

typedef VECTOR(struct entry *) entry_queue;

/* Few commands walk over keys, so those in flight are sorted only when one does. */
struct overlay {
    uint64_t seed;
    struct entry *by_key;
    struct tree sorted;
    entry_queue in_flight, kept; /* By age. */
    size_t unsorted;             /* The last of those in flight. */
    size_t kept_bytes;
    unsigned wanted[WANTED]; /* Hashes. */
};

struct overlay *overlay_create(uint64_t seed)
{
    struct overlay *overlay = NEW(struct overlay);
    overlay->seed = seed;
    return overlay;
}

void overlay_destroy(struct overlay *overlay)
{
    overlay_forget(overlay, UINT64_MAX, 0);
    vector_free(&overlay->in_flight);
    vector_free(&overlay->kept);
    free(overlay);
}

static unsigned hash_of(const struct overlay *overlay, struct slice key)
{
    return (unsigned)XXH3_64bits_withSeed(key.data, key.size, overlay->seed);
}

static struct entry *look_up(const struct overlay *overlay, struct slice key, unsigned hash)
{
    struct entry *entry;
    HASH_FIND_BYHASHVALUE(hh, overlay->by_key, key.data, key.size, hash, entry);
    return entry;
}

static void unsort(struct overlay *overlay, struct entry *entry)
{
    if (entry->is_sorted)
        RB_REMOVE(tree, &overlay->sorted, entry);
    entry->is_sorted = false;
}

static void unlist(struct overlay *overlay, struct entry *entry)
{
    if (entry->is_replaced || !overlay->by_key)
        return;
    HASH_DELETE(hh, overlay->by_key, entry);
    unsort(overlay, entry);
    entry->is_replaced = true;
}

void overlay_add(struct overlay *overlay, uint64_t flight, writes *pending)
{
    struct fields pairs = {slice_of(pending)};
    for (struct slice key, value; take_pair(&pairs, &key, &value);) {
        unsigned hash = hash_of(overlay, key);
        struct entry *older = look_up(overlay, key, hash);
        struct entry *entry = reallocate(NULL, sizeof *entry + key.size + value.size);
        uint8_t *after_key = (uint8_t *)(entry + 1) + key.size;
        vector_copy(entry + 1, key.data, key.size);
        vector_copy(after_key, value.data, value.size);
        entry->key = slice_borrow(entry + 1, key.size);
        entry->value = slice_borrow(after_key, value.size);
        entry->flight = flight;
        entry->is_wanted = (older && older->is_wanted) || overlay->wanted[hash % WANTED] == hash;
        entry->is_replaced = entry->is_sorted = false;
        if (older)
            unlist(overlay, older);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, overlay->by_key, entry->key.data, key.size, hash, entry);
        vector_push(&overlay->in_flight, entry);
        overlay->unsorted++;
    }
    pending->count = 0;
}

static size_t weight_of(const struct entry *entry)
{
    return sizeof *entry + entry->key.size + entry->value.size;
}

void overlay_forget(struct overlay *overlay, uint64_t flight, size_t kept_bytes)
{
    for (entry_queue *queue = &overlay->in_flight;
         queue->count > 0 && queue->items[0]->flight <= flight; vector_shift(queue)) {
        struct entry *entry = queue->items[0];
        if (entry->is_wanted && !entry->is_replaced) {
            unsort(overlay, entry);
            vector_push(&overlay->kept, entry);
            overlay->kept_bytes += weight_of(entry);
        } else {
            unlist(overlay, entry);
            free(entry);
        }
    }
    overlay->unsorted = MIN(overlay->unsorted, overlay->in_flight.count);
    for (; overlay->kept_bytes > kept_bytes; vector_shift(&overlay->kept)) {
        overlay->kept_bytes -= weight_of(overlay->kept.items[0]);
        unlist(overlay, overlay->kept.items[0]);
        free(overlay->kept.items[0]);
    }
}

bool overlay_get(struct overlay *overlay, struct slice key, struct slice *value)
{
    unsigned hash = hash_of(overlay, key);
    struct entry *entry = look_up(overlay, key, hash);
    if (!entry) {
        overlay->wanted[hash % WANTED] = hash;
        return false;
    }
    entry->is_wanted = true;
    *value = entry->value;
    return true;
}

bool overlay_find(struct overlay *overlay, struct slice from, struct slice *key,
                  struct slice *value)
{
    for (; overlay->unsorted > 0; overlay->unsorted--) {
        struct entry *late = overlay->in_flight.items[overlay->in_flight.count - overlay->unsorted];
        late->is_sorted = !late->is_replaced;
        if (late->is_sorted)
            RB_INSERT(tree, &overlay->sorted, late);
    }
    const struct entry *entry = RB_NFIND(tree, &overlay->sorted, &(struct entry){.key = from});
    if (entry) {
        *key = entry->key;
        *value = entry->value;
    }
    return entry != NULL;
}
