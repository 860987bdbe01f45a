/* An extent server's state, and what the files of this folder offer each other. */
#pragma once

#include "base/check.h"
#include "extent_server/extent_server.h"
#include "runtime/chore.h"

/* A piece's key is its extent's id and its number. */
static inline uint64_t piece_key(uint64_t extent, unsigned piece)
{
    return extent * PIECES_MAX + piece;
}

struct piece_name {
    char text[48];
};

/* Some of a piece on our own disk. */
struct piece_read {
    struct chore chore;
    struct msg_read_piece request;
    struct slice bytes;
    uint32_t digest; /* Of those. */
    struct error error;
};

/* A piece that the directory says we have. */
struct holding {
    uint64_t key, position;
};

struct shelf {
    u64_vector files; /* Keys, ascending. */
    VECTOR(struct holding) holdings;
    u64_vector wounds; /* Keys of those whose damage the catalogue has yet to list. */
    uint64_t as_of, look_at, tell_at;
    struct job remover;
    u64_vector removing;
};

struct spare {
    uint64_t key, since;
};

struct piece_scrubber {
    uint64_t key, offset, act_at, passes;
    uint32_t digest;
    struct piece_read *read;
};

struct due_survey {
    uint64_t position, due_at;
    uint64_t dead_bytes, since; /* As last estimated, and when that last changed. */
};

struct surveyor {
    VECTOR(struct due_survey) due; /* By position. */
    struct due_survey current;
    uint64_t look_at, rest_until, layout_version;
    bool is_pressed;
    struct lookup *lookup;
    struct load *strips;
};

struct cached_table {
    uint64_t extent;
    struct range place;
    struct slice bytes;
};

struct extent_server {
    struct host *host;
    struct network *network;
    struct extent_options options;
    const struct trims *trims;
    const struct archive *archive;
    struct link *to_leader;
    uint64_t version, first_version; /* Of the catalogue. 0 until it is known. */

    struct shelf shelf;
    VECTOR(struct spare) spares; /* Oldest first. */
    struct piece_scrubber scrubber;
    struct surveyor surveyor;
    VECTOR(struct intake *) intakes;
    struct borrower *borrowers;
    struct coder *coders[TASK_KINDS];

    /* gather.c and load.c */
    struct gather *gathers;
    VECTOR(struct peer *) peers;
    uint64_t last_request;
    VECTOR(struct cached_table) tables; /* The last was used last. */
    size_t table_bytes;
};

/* pieces.c: the files. */
struct piece_name piece_name(uint64_t key);
/* What it is called while this task writes it. */
struct piece_name piece_draft_name(uint64_t task, unsigned piece);
/* For jobs. ERROR_NOT_FOUND if the file is gone, and ERROR_DAMAGED if its pages are. */
bool piece_load(struct disk *disk, const char *name, const struct msg_read_piece *request,
                struct slice *bytes, uint32_t *digest, struct error *error);
struct piece_read *piece_read_start(struct extent_server *server, struct msg_read_piece request);
/* Once it is done: notes any damage, and leaves no error but ERROR_DAMAGED or ERROR_UNAVAILABLE. */
bool piece_read_succeeded(struct extent_server *server, struct piece_read *read);

/* shelf.c: which files we have, should have, and have found damaged. The first blocks. */
bool shelf_open(struct extent_server *server, struct error *error);
void shelf_advance(struct extent_server *server);
void shelf_add(struct extent_server *server, uint64_t key);
/* The extent, if the directory says that we have this piece of it. */
const struct extent_facts *shelf_extent_of(const struct extent_server *server, uint64_t key);
void shelf_note_wound(struct extent_server *server, uint64_t key, const char *cause);
void shelf_free(struct shelf *shelf);

/* spares.c: files to write over. The first two say if they did it, and the others give a key or 0.
 * Whoever takes one submits its renaming or deletion to LANE_EXTENTS at once. */
bool spares_keep(struct extent_server *server, uint64_t key);
bool spares_forget(struct extent_server *server, uint64_t key);
uint64_t spares_take(struct extent_server *server, uint64_t key);
uint64_t spares_take_expired(struct extent_server *server);

/* intake.c: pieces on their way in. */
void intake_accept(struct extent_server *server, struct connection *connection);
void intakes_advance(struct extent_server *server);
void intakes_free(struct extent_server *server);

/* lending.c: other nodes' reads of ours. */
void lending_accept(struct extent_server *server, struct connection *connection);
void lending_advance(struct extent_server *server);

/* gather.c */
void gathers_advance(struct extent_server *server);
void gathers_free(struct extent_server *server);

/* coder.c: TASK_CODE and TASK_REPAIR. */
void coder_advance(struct extent_server *server, enum task_kind kind);
void coder_stop(struct extent_server *server, enum task_kind kind);

/* piece_scrub.c */
void piece_scrub_init(struct extent_server *server);
void piece_scrub_advance(struct extent_server *server);

/* survey.c: which extents are dead. Call the first when what is deleted in a range changes. */
void survey_touch(struct extent_server *server, struct range range);
void survey_advance(struct extent_server *server);
