/* The part of a storage node that keeps pieces of extents: Windows Azure Storage's Extent Node.
 * It stores and serves its own, reads and rebuilds others', and does the tasks that code and
 * repair. All that it knows of them is its files and a copy of the catalogue. */
#pragma once

#include "ordering/archive.h"
#include "runtime/host.h"
#include "wire/link.h"

struct extent_options {
    size_t chapter_bytes, strip_bytes; /* As in extent/format.h. */
    size_t cell_bytes;                 /* Of each piece, coded or scrubbed at a time. */
    uint64_t spare_bytes;              /* It writes no piece with less than this free. */
    uint64_t repair_rate, scrub_rate, scrub_period;
    uint64_t settle_time; /* For which an extent must be left alone before it is rewritten. */
};

/* The storage server's, which it keeps up to date. */
struct extent_sources {
    const struct trims *trims;
    const struct archive *archive;
    struct link *to_leader;
};

struct extent_server;

/* Finds the files, blocking. NULL on failure. */
struct extent_server *extents_open(struct host *host, const struct extent_options *options,
                                   struct extent_sources sources, struct error *error);
void extents_destroy(struct extent_server *server);

/* Call with the answer to each sync, before and after it is taken. `news` may be NULL. */
void extents_before_sync(struct extent_server *server, const struct msg_ordered *ordered,
                         const struct msg_archive *news);
void extents_after_sync(struct extent_server *server, uint64_t version);

/* Takes a connection for SERVICE_UPLOAD or SERVICE_PIECES. */
void extents_accept(struct extent_server *server, struct connection *connection,
                    enum service service);

/* Call before advancing any recall. */
void extents_advance(struct extent_server *server);
