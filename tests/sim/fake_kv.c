#include "tests/sim/fake_kv.h"

#include "base/memory.h"

struct kv_cursor {
    const struct fake_kv *kv;
    struct slice limit;
    size_t at;
};

static struct fake_kv *fake(struct kv *kv)
{
    return CONTAINER_OF(kv, struct fake_kv, kv);
}

static int compare(struct slice a, struct slice b)
{
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static size_t place_of(const struct fake_kv *kv, struct slice key)
{
    return vector_search(&kv->sorted, pair, compare(pair->key, key) < 0);
}

static void apply(struct fake_kv *kv, size_t from, size_t end)
{
    for (size_t i = from; i < end; i++) {
        struct fake_pair change = kv->history.items[i];
        size_t at = place_of(kv, change.key);
        if (at < kv->sorted.count && compare(kv->sorted.items[at].key, change.key) == 0)
            vector_remove(&kv->sorted, at);
        if (change.value.owner)
            vector_insert(&kv->sorted, at, change);
    }
}

static void drop_changes_from(struct fake_kv *kv, size_t length)
{
    for (; kv->history.count > length; kv->history.count--) {
        slice_release(&vector_last(&kv->history).key);
        slice_release(&vector_last(&kv->history).value);
    }
}

static void put(struct kv *kv, struct slice key, struct slice value)
{
    vector_push(&fake(kv)->history, (struct fake_pair){slice_keep(key), slice_keep(value)});
}

static void remove_key(struct kv *kv, struct slice key)
{
    vector_push(&fake(kv)->history, (struct fake_pair){.key = slice_keep(key)});
}

static void remove_range(struct kv *kv, struct slice first, struct slice limit)
{
    for (size_t at = place_of(fake(kv), first), end = place_of(fake(kv), limit); at < end; at++)
        remove_key(kv, fake(kv)->sorted.items[at].key);
}

static bool commit(struct kv *base, struct error *error)
{
    struct fake_kv *kv = fake(base);
    if (kv->fails_next_commit) {
        kv->fails_next_commit = false;
        drop_changes_from(kv, vector_last(&kv->commits));
        return FAIL(error, ERROR_UNAVAILABLE, "the store failed");
    }
    apply(kv, vector_last(&kv->commits), kv->history.count);
    vector_push(&kv->commits, kv->history.count);
    return true;
}

static bool flush(struct kv *kv, struct error *error)
{
    (void)error;
    while (fake(kv)->commits.count > 1)
        vector_shift(&fake(kv)->commits);
    return true;
}

static void reclaim(struct kv *kv, struct slice first, struct slice limit)
{
    (void)kv, (void)first, (void)limit;
}

static void set_frugal(struct kv *kv, bool is_frugal)
{
    (void)kv, (void)is_frugal;
}

static uint64_t measure(struct kv *kv, struct slice first, struct slice limit)
{
    uint64_t bytes = 0;
    for (size_t at = place_of(fake(kv), first), end = place_of(fake(kv), limit); at < end; at++)
        bytes += fake(kv)->sorted.items[at].key.size + fake(kv)->sorted.items[at].value.size;
    return bytes;
}

static void close_store(struct kv *kv)
{
    fake_kv_crash(fake(kv), &(struct random){fake(kv)->history.count});
}

static struct kv_cursor *open_cursor(struct kv *kv, struct slice limit)
{
    struct kv_cursor *cursor = NEW(struct kv_cursor);
    *cursor = (struct kv_cursor){.kv = fake(kv), .limit = slice_keep(limit)};
    return cursor;
}

static bool current(const struct kv_cursor *cursor, struct slice *value)
{
    const fake_pairs *sorted = &cursor->kv->sorted;
    if (cursor->at >= sorted->count || compare(sorted->items[cursor->at].key, cursor->limit) >= 0)
        return false;
    *value = sorted->items[cursor->at].value;
    return true;
}

static bool seek(struct kv_cursor *cursor, struct slice key, struct slice *value)
{
    cursor->at = place_of(cursor->kv, key);
    return current(cursor, value);
}

static bool next(struct kv_cursor *cursor, struct slice *value)
{
    cursor->at++;
    return current(cursor, value);
}

static bool previous(struct kv_cursor *cursor, struct slice *value)
{
    cursor->at--;
    return current(cursor, value);
}

static struct slice current_key(struct kv_cursor *cursor)
{
    return cursor->kv->sorted.items[cursor->at].key;
}

static bool seek_back(struct kv_cursor *cursor, struct slice key, struct slice *value)
{
    return (seek(cursor, key, value) && compare(current_key(cursor), key) == 0) ||
           previous(cursor, value);
}

static bool get(struct kv_cursor *cursor, struct slice key, struct slice *value)
{
    struct kv_cursor other = *cursor;
    return seek(&other, key, value) && compare(current_key(&other), key) == 0;
}

static bool close_cursor(struct kv_cursor *cursor, struct error *error)
{
    (void)error;
    slice_release(&cursor->limit);
    free(cursor);
    return true;
}

void fake_kv_init(struct fake_kv *kv)
{
    *kv = (struct fake_kv){.kv = {put, remove_key, remove_range, commit, flush, reclaim, set_frugal,
                                  measure, close_store, open_cursor, seek, next, seek_back,
                                  previous, current_key, get, close_cursor}};
    vector_push(&kv->commits, 0);
}

static void go_back_to(struct fake_kv *kv, size_t length)
{
    drop_changes_from(kv, length);
    kv->sorted.count = kv->commits.count = 0;
    vector_push(&kv->commits, length);
    apply(kv, 0, length);
}

void fake_kv_crash(struct fake_kv *kv, struct random *random)
{
    go_back_to(
        kv,
        kv->commits.items[random_below(random, 2) ? 0 : random_below(random, kv->commits.count)]);
}

void fake_kv_free(struct fake_kv *kv)
{
    go_back_to(kv, 0);
    vector_free(&kv->sorted);
    vector_free(&kv->history);
    vector_free(&kv->commits);
}
