/* The store at one moment, and over it any writes in flight. For jobs. A failure of the store looks
 * like missing keys until the view is closed, so nothing that rests on it may get out before. */
#pragma once

#include "consumers/partition/overlay.h"

struct store_view {
    struct kv *kv;
    struct kv_cursor *cursor;
    struct overlay *overlay; /* Or NULL. */
};

struct store_view view_open(struct kv *kv, struct overlay *overlay);
bool view_close(struct store_view *view, struct error *error);

/* The value lasts until the next is got. */
bool view_get(struct store_view *view, struct slice key, struct slice *value);

/* The keys that start as `from` does, for `prefix` bytes. A view has one walk at a time, and
 * nothing is written during it. Only one with no overlay can go backwards. */
struct walk {
    struct store_view *view;
    struct slice prefix;
    bool is_backwards;
    struct slice key, value; /* They last until the next step. */

    bool has_stored, has_pending;
    struct slice stored_key, stored_value, pending_key, pending_value;
};

/* It borrows `from`. Both are false at the end. */
bool walk_from(struct walk *walk, struct store_view *view, struct slice from, size_t prefix,
               bool is_backwards);
bool walk_on(struct walk *walk);

/* Copies about this many bytes of a range, from `*next` on, and moves that. False once it is done.
 */
bool view_copy_range(struct store_view *view, const struct key_range *range, struct key *next,
                     size_t bytes, writes *out);
