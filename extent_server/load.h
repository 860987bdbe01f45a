/* Reading an extent from wherever its pieces are: as bytes, as strips, and by topic. Each of these
 * is polled until it says that it is done, and then has its result or an error. */
#pragma once

#include "extent/format.h"
#include "extent_server/gather.h"

/* Some bytes of an extent or a piece. All zero is one of none. */
struct reading {
    VECTOR(struct gather *) gathers;
    size_t lead, size;
    bool is_hasty; /* As in struct msg_read_piece. Set it before the start. */
};

void reading_start(struct reading *reading, struct extent_server *server,
                   const struct extent_facts *extent, struct range place);
void reading_start_piece(struct reading *reading, struct extent_server *server,
                         const struct extent_facts *extent, unsigned piece, struct range place);

/* Sets the error if it has failed, and otherwise leaves that alone. */
bool reading_is_done(struct reading *reading, struct error *error);

/* The bytes, with zeros after them up to `size`, for the caller to release. A job may call this. */
struct slice reading_join(const struct reading *reading, size_t size);
void reading_free(struct reading *reading);

struct load {
    struct error error;
    struct slice table;      /* Aligned. */
    section_vector sections; /* By position. */

    struct chore chore;
    struct extent_server *server;
    struct extent_facts extent;
    struct range place;
    char *topic; /* NULL for a table. */
    struct reading reading;
    slice_vector strips;
    enum { LOAD_READING, LOAD_UNPACKING, LOAD_DONE } step;
};

/* Whole strips: joined as a table, which is cached; or as the sections of a topic, or of all. */
struct load *load_table(struct extent_server *server, const struct extent_facts *extent,
                        struct range place);
struct load *load_sections(struct extent_server *server, const struct extent_facts *extent,
                           struct range place, const char *topic);
bool load_is_done(struct load *load);

/* These take one in any state, or NULL, and clear the pointer. */
void load_free(struct load **load);

typedef SPAN(struct strip) strip_span;

static inline strip_span strips_in(struct slice table)
{
    return (strip_span){(const struct strip *)table.data, table.size / sizeof(struct strip)};
}

static inline struct range strips_place(const struct extent_facts *extent)
{
    uint64_t end = extent->size - extent->pages_size;
    return (struct range){end - extent->strips_size, end};
}

/* Finds the entries of the table of topics that may be this topic's or, if it is empty, all. */
struct lookup {
    struct load *load; /* When it is done, its table has them. */
    struct extent_facts extent;
    uint64_t low, high;
    bool has_pages;
};

struct lookup *lookup_start(struct extent_server *server, const struct extent_facts *extent,
                            const char *topic);
bool lookup_is_done(struct lookup *lookup);
void lookup_free(struct lookup **lookup);
