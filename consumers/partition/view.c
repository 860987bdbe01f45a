#include "consumers/partition/view.h"

#include "base/check.h"

struct store_view view_open(struct kv *kv, struct overlay *overlay)
{
    return (struct store_view){kv, kv->open_cursor(kv, slice_borrow("\xff", 1)), overlay};
}

bool view_close(struct store_view *view, struct error *error)
{
    return view->kv->close_cursor(view->cursor, error);
}

bool view_get(struct store_view *view, struct slice key, struct slice *value)
{
    return (view->overlay && overlay_get(view->overlay, key, value)) ||
           view->kv->get(view->cursor, key, value);
}

static bool is_within(const struct walk *walk, struct slice key)
{
    return key.size >= walk->prefix.size &&
           memcmp(key.data, walk->prefix.data, walk->prefix.size) == 0;
}

static void note_stored(struct walk *walk, bool exists)
{
    if (exists)
        walk->stored_key = walk->view->kv->key(walk->view->cursor);
    walk->has_stored = exists && is_within(walk, walk->stored_key);
}

static void find_pending(struct walk *walk, struct slice from)
{
    walk->has_pending =
        walk->view->overlay &&
        overlay_find(walk->view->overlay, from, &walk->pending_key, &walk->pending_value) &&
        is_within(walk, walk->pending_key);
}

/* Below 0 if the store's key comes first, and above if the overlay's does. */
static int order_of(const struct walk *walk)
{
    return !walk->has_pending  ? -1
           : !walk->has_stored ? 1
                               : key_compare(walk->stored_key, walk->pending_key);
}

static bool choose(struct walk *walk)
{
    bool is_stored = order_of(walk) < 0;
    walk->key = is_stored ? walk->stored_key : walk->pending_key;
    walk->value = is_stored ? walk->stored_value : walk->pending_value;
    return walk->has_stored || walk->has_pending;
}

bool walk_from(struct walk *walk, struct store_view *view, struct slice from, size_t prefix,
               bool is_backwards)
{
    CHECK(!is_backwards || !view->overlay);
    *walk = (struct walk){view, slice_part(from, 0, prefix), is_backwards};
    note_stored(walk, (is_backwards ? view->kv->seek_back : view->kv->seek)(view->cursor, from,
                                                                            &walk->stored_value));
    find_pending(walk, from);
    return choose(walk);
}

bool walk_on(struct walk *walk)
{
    struct kv *kv = walk->view->kv;
    int order = order_of(walk);
    if (order <= 0)
        note_stored(walk, (walk->is_backwards ? kv->previous : kv->next)(walk->view->cursor,
                                                                         &walk->stored_value));
    if (order >= 0) {
        struct key after = {0};
        key_add(&after, walk->pending_key.data, walk->pending_key.size);
        key_add(&after, "", 1);
        find_pending(walk, key_slice(&after));
    }
    return choose(walk);
}

bool view_copy_range(struct store_view *view, const struct key_range *range, struct key *next,
                     size_t bytes, writes *out)
{
    struct walk walk;
    struct slice from = next->size > 0 ? key_slice(next) : bound_slice(range->low);
    for (bool more = walk_from(&walk, view, from, 0, false);
         more && key_compare(walk.key, bound_slice(range->high)) < 0; more = walk_on(&walk)) {
        if (out->count > 0 && out->count + walk.value.size > bytes) {
            next->size = 0;
            key_add(next, walk.key.data, walk.key.size);
            return true;
        }
        write_pair(out, walk.key, walk.value);
    }
    return false;
}
