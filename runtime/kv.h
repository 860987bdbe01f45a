/* An ordered key-value store with no write-ahead log: a crash may lose any commit since the last
 * flush. The calls block, so only jobs and start-up make them. One lane writes; any may read. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct kv_cursor;

struct kv {
    /* Changes are staged, and become visible together at the commit. */
    void (*put)(struct kv *kv, struct slice key, struct slice value);
    void (*remove)(struct kv *kv, struct slice key);
    void (*remove_range)(struct kv *kv, struct slice first, struct slice limit);
    bool (*commit)(struct kv *kv, struct error *error);
    bool (*flush)(struct kv *kv, struct error *error);

    /* Gives back the space of a range that has been removed and flushed. */
    void (*reclaim)(struct kv *kv, struct slice first, struct slice limit);
    /* While it is frugal, it puts off the tidying that needs room on disk. */
    void (*set_frugal)(struct kv *kv, bool is_frugal);
    /* Roughly what these keys take on disk. What has not been flushed may not count. */
    uint64_t (*measure)(struct kv *kv, struct slice first, struct slice limit);
    /* No cursor may be open. What has not been flushed may be lost. */
    void (*close)(struct kv *kv);

    /* A cursor sees the keys below `limit`, as they were when it was opened. A key or a value lasts
     * until the cursor moves. */
    struct kv_cursor *(*open_cursor)(struct kv *kv, struct slice limit);
    /* Moves to the first key at or after this one. False if there is none. */
    bool (*seek)(struct kv_cursor *cursor, struct slice key, struct slice *value);
    bool (*next)(struct kv_cursor *cursor, struct slice *value);
    /* The same backwards. */
    bool (*seek_back)(struct kv_cursor *cursor, struct slice key, struct slice *value);
    bool (*previous)(struct kv_cursor *cursor, struct slice *value);
    struct slice (*key)(struct kv_cursor *cursor);
    /* Looks one key up, and does not move. The value lasts until the next is looked up. */
    bool (*get)(struct kv_cursor *cursor, struct slice key, struct slice *value);
    /* False if the cursor ended early because of an error. */
    bool (*close_cursor)(struct kv_cursor *cursor, struct error *error);
};
