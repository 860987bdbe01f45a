#include "consumers/partition/overlay.h"

#include <bsd/sys/tree.h>

#include "base/memory.h"

/* Its key and value follow it. */
struct entry {
    RB_ENTRY(entry) links;
    struct slice key, value;
    uint64_t flight; /* 0 once a later one has taken its place. */
};

static int compare(const struct entry *a, const struct entry *b)
{
    return key_compare(a->key, b->key);
}

RB_HEAD(tree, entry);
RB_GENERATE_INTERNAL(tree, entry, links, compare, static inline)

struct overlay {
    struct tree tree;
    VECTOR(struct entry *) by_age;
};

struct overlay *overlay_create(void)
{
    return NEW(struct overlay);
}

void overlay_destroy(struct overlay *overlay)
{
    vector_each (entry, &overlay->by_age)
        free(*entry);
    vector_free(&overlay->by_age);
    free(overlay);
}

void overlay_add(struct overlay *overlay, uint64_t flight, writes *pending)
{
    struct fields pairs = {slice_of(pending)};
    for (struct slice key, value; take_pair(&pairs, &key, &value);) {
        struct entry *entry = reallocate(NULL, sizeof *entry + key.size + value.size);
        uint8_t *after_key = mempcpy(entry + 1, key.data, key.size);
        vector_copy(after_key, value.data, value.size);
        entry->key = slice_borrow(entry + 1, key.size);
        entry->value = slice_borrow(after_key, value.size);
        entry->flight = flight;
        struct entry *older = RB_INSERT(tree, &overlay->tree, entry);
        if (older) {
            older->flight = 0;
            RB_REMOVE(tree, &overlay->tree, older);
            RB_INSERT(tree, &overlay->tree, entry);
        }
        vector_push(&overlay->by_age, entry);
    }
    pending->count = 0;
}

void overlay_forget(struct overlay *overlay, uint64_t flight)
{
    for (; overlay->by_age.count > 0 && overlay->by_age.items[0]->flight <= flight;
         vector_shift(&overlay->by_age)) {
        if (overlay->by_age.items[0]->flight)
            RB_REMOVE(tree, &overlay->tree, overlay->by_age.items[0]);
        free(overlay->by_age.items[0]);
    }
}

bool overlay_find(struct overlay *overlay, struct slice from, struct slice *key,
                  struct slice *value)
{
    const struct entry *entry = RB_NFIND(tree, &overlay->tree, &(struct entry){.key = from});
    if (entry) {
        *key = entry->key;
        *value = entry->value;
    }
    return entry != NULL;
}
