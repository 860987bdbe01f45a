#include "consumers/partition/writes.h"

void write_parts(writes *out, struct slice key, struct slice first, struct slice second)
{
    put_sized(out, key);
    put_u32(out, (uint32_t)(first.size + second.size));
    append_bytes(out, first.data, first.size);
    append_bytes(out, second.data, second.size);
}

struct staged {
    const uint8_t *key;
    uint32_t key_size, value_size;
};

static int compare_keys(const struct staged *a, const struct staged *b)
{
    return key_compare(slice_borrow(a->key, a->key_size), slice_borrow(b->key, b->key_size));
}

static int by_key_then_age(const void *left, const void *right)
{
    const struct staged *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : (a->key > b->key) - (a->key < b->key);
}

/* Keys that follow one another are far cheaper to insert. */
void writes_stage(writes *pending, struct kv *kv)
{
    VECTOR(struct staged) sorted = {0};
    struct fields pairs = {slice_of(pending)};
    for (struct slice key, value; take_pair(&pairs, &key, &value);)
        vector_push(&sorted, (struct staged){key.data, (uint32_t)key.size, (uint32_t)value.size});
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, by_key_then_age);
    vector_each (pair, &sorted)
        if (pair == &vector_last(&sorted) || compare_keys(pair, pair + 1) != 0)
            kv->put(kv, slice_borrow(pair->key, pair->key_size),
                    slice_borrow(pair->key + pair->key_size + sizeof(uint32_t), pair->value_size));
    vector_free(&sorted);
    pending->count = 0;
}
