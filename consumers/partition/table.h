/* What an Object Table gives the partition layer, which does all the rest: routing, ownership,
 * standbys, checkpoints, splits, and making each command take effect once.
 *
 * A table's state is a function of the log, and `apply` and `derive` write without reading. So the
 * log can be applied again over any state that is at least as new as where it is taken up. That is
 * why checkpoints need no snapshot, and merges no common position.
 *
 * All but `is_dead` run in jobs. */
#pragma once

#include "consumers/partition/view.h"
#include "ordering/trims.h"
#include "wire/extents.h"

struct table_call {
    struct store_view *view;
    const char *name;
    struct key key; /* Begun for the name. */
    struct slice body;
    uint64_t position; /* For a derived table: it has every record below this. */

    size_t answer_bytes; /* For a read: about the most that it should give. */

    byte_vector *answer;
    struct error error;
};

struct decision;

/* For `decide`, once it is sure to accept. The view shows the effect at once. */
void decision_log(struct decision *decision, struct record record);
/* Sets one of the name's keys. It is logged beside the changes, in a topic that readers skip. */
void decision_note(struct decision *decision, const struct key *key, struct slice value);

struct object_table {
    /* False, with the error set and nothing logged, to refuse. */
    bool (*decide)(struct table_call *request, struct decision *decision);
    bool (*read)(struct table_call *request);
    /* `key` is begun for the name. The position is 0 while the record is in flight. */
    void (*apply)(writes *out, struct key *key, const struct record *record, uint64_t position);

    /* A derived table has these in place of `decide` and `apply`. */
    void (*derive)(writes *out, struct name_range names, struct placed_section placed);
    bool (*is_dead)(struct slice key, struct slice value, const struct trims *trims);
};
