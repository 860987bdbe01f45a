/* Keys and values on their way into the store, the overlay or the log. */
#pragma once

#include "consumers/partition/keys.h"
#include "runtime/kv.h"

/* Sized keys and values in turn. Notes and checkpoints are logged in this form. */
typedef byte_vector writes;

/* The value is the two parts, joined. */
void write_parts(writes *out, struct slice key, struct slice first, struct slice second);

static inline void write_pair(writes *out, struct slice key, struct slice value)
{
    write_parts(out, key, value, (struct slice){0});
}

/* False at the end. */
static inline bool take_pair(struct fields *pairs, struct slice *key, struct slice *value)
{
    *key = take_sized(pairs);
    *value = take_sized(pairs);
    return !pairs->is_broken;
}

/* Stages the last value of each key, and empties them. */
void writes_stage(writes *pending, struct kv *kv);
