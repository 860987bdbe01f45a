/* Gets some pages of one piece: from its holder or, if that is missing, damaged or slow, by
 * rebuilding just those pages from the same pages of other pieces. */
#pragma once

#include "extent/code.h"
#include "extent_server/server.h"

struct part {
    enum { PART_UNASKED, PART_ASKED, PART_HERE, PART_FAILED, PART_DAMAGED } state;
    uint64_t request, asked_at;
    struct piece_read *local;
    struct slice bytes;
};

struct gather {
    /* The result: bytes with no other owner, or else an error. That is ERROR_DAMAGED only if enough
     * of the pieces are known to be lost. */
    bool is_done;
    struct slice bytes;
    struct error error;

    struct chore chore;
    struct extent_server *server;
    struct extent_facts extent;
    unsigned piece;
    struct range place; /* In the piece. */
    bool is_hasty;
    struct part parts[PIECES_MAX];
    struct recipe *recipe; /* Set once its sources are all here. */
    uint64_t plan_at;
    bool is_listed;
    struct gather *prev, *next;
};

struct gather *gather_start(struct extent_server *server, const struct extent_facts *extent,
                            unsigned piece, struct range place, bool is_hasty);

/* Takes one in any state. */
void gather_free(struct gather *gather);
