/* A key-value store in memory that loses commits made since its last flush. */
#pragma once

#include "base/random.h"
#include "runtime/kv.h"

/* A value with no owner is a removal. */
struct fake_pair {
    struct slice key, value;
};

typedef VECTOR(struct fake_pair) fake_pairs;

struct fake_kv {
    struct kv kv;
    fake_pairs sorted;
    fake_pairs history;     /* Every change, in order. */
    VECTOR(size_t) commits; /* Its length at each commit since the last flush, and at that flush. */
    bool fails_next_commit;
};

void fake_kv_init(struct fake_kv *kv);
void fake_kv_free(struct fake_kv *kv);

/* Goes back to some commit since the last flush. */
void fake_kv_crash(struct fake_kv *kv, struct random *random);
