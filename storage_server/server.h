/* A storage server's state, and what the files of this folder offer each other. */
#pragma once

#include "base/check.h"
#include "runtime/reserve.h"
#include "storage_server/replica.h"
#include "storage_server/storage_server.h"
#include "storage_server/usage.h"
#include "wire/batch.h"
#include "wire/link.h"

#define STORAGE_JOURNAL "storage"

/* The parent in the aggregator tree of one or more of our shards. */
struct uplink {
    struct storage_server *server;
    uint32_t aggregator;
    struct link link;
    bool has_news, wants_tail;
};

/* A checkpoint, on its way through the index to the journal. */
struct draft_checkpoint {
    struct slice state; /* Empty while there is none. */
    uint64_t replay_from, end;
    VECTOR(struct file_use) released;
    u32_vector shards; /* That they may hold. */
};

/* Adds entries to the index, off the path of appends. */
struct index_job {
    struct job job;
    VECTOR(const struct entry *) entries;
    bool completes_checkpoint;
    bool lacked_room; /* For that, so it waits. */
    bool busy;
};

/* A peer's fetch that is being read. */
struct errand {
    struct replica *replica;
    uint32_t node;
    uint64_t from;
    bool mends;
    struct mark end;
    struct scan *scan;
};

/* Works on the first of the wounds. */
struct mender {
    VECTOR(struct shard_position) wounds;
    VECTOR(struct shard_position) excused; /* Damaged, but a peer has shown them to be trimmed. */
    enum { MEND_CHECKING, MEND_ASKING, MEND_WRITING } step;
    uint64_t act_at;
    struct scan *scan;
    struct entry entry;
    uint32_t column; /* The next to ask. */
    struct job job;
    struct slice good;
    bool has_written;
};

struct scrubber {
    uint32_t shard;
    uint64_t position, act_at, passes;
    struct scan *scan;
};

struct space_watch {
    enum room room, measured;
    struct disk_space known, seen; /* In each pair, the second is the job's. */
    uint64_t look_at, as_of;
    struct job job;
    bool busy;
};

struct hot_log {
    uint64_t bytes, as_of;       /* That are not archived. */
    uint64_t archived, moved_at; /* The archive's end, and when we last saw that move. */
    uint64_t released;           /* Files may go if they have nothing from this position on. */
    uint64_t releasing, release_at;
    uint64_t delay; /* For each MiB that is appended, */
    uint64_t admit_at;
};

struct storage_server {
    struct host *host;
    struct network *network;
    struct storage_options options;
    struct journal *journal;
    VECTOR(struct replica *) replicas; /* By shard: each that it has ever had. */
    VECTOR(struct replica *) active;   /* Those that are open, or that it has yet to complete. */
    uint64_t layout_version;

    /* uplink.c and sync.c */
    VECTOR(struct uplink *) uplinks;
    struct link to_catalogue;
    bool wants_sync, syncing;
    bool has_catalogue; /* Until then we do not know what is trimmed, and answer nobody. */
    bool has_tags;      /* As in struct msg_pulse. */
    uint64_t version;
    struct trims trims;
    struct archive archive;
    uint64_t counted_through; /* The journal location as of which the local cut is right. */
    uint64_t heard_order_at;

    /* replication.c */
    VECTOR(struct link *) peers; /* By node. */
    size_t pending_bytes;        /* Of all segments. */
    VECTOR(struct errand) errands;
    uint64_t repair_at; /* When a joiner may fetch again. */
    struct extent_server *extents;
    struct hot_log hot;
    struct mender mender;
    struct scrubber scrubber;
    struct space_watch space;

    struct session *sessions;
    uint64_t last_session, next_session_marks;
    bool has_ungranted_session;
    struct resolution *resolutions;
    struct cursor *cursors;
    struct scan *scans;

    /* recent.c and checkpoint.c */
    VECTOR(struct replica *) warm; /* Those that have recent batches. */
    size_t cached_bytes;
    size_t unindexed; /* Keys, not batches. */
    uint64_t index_at, applied_at;
    struct index_job indexer;
    struct usage usage;
    struct draft_checkpoint draft;
    bool wants_checkpoint;
    uint32_t wounded_file;   /* The newest with damage that a restart might replay, or 0. */
    uint64_t released_as_of; /* The catalogue version at the last look for files to release. */
};

/* What a batch counts against a limit of bytes: small ones cost more than their size. */
static inline size_t weight_of(struct slice batch)
{
    return batch.size + 256;
}

/* server.c */
struct replica *server_replica(const struct storage_server *server, uint64_t shard);
struct replica *server_ensure_replica(struct storage_server *server, uint32_t shard);
/* Begins a new journal file now. */
void storage_start_file(struct storage_server *server);
bool server_has_room(const struct storage_server *server);

/* membership.c */
bool replica_is_joining(const struct replica *replica);
/* May clients use it? If not, or if it is NULL, refuses the connection. */
bool replica_serves(const struct replica *replica, struct connection *connection);

/* uplink.c: reports up the aggregator tree, and runs down it. */
void uplinks_reconfigure(struct storage_server *server);
void uplinks_advance(struct storage_server *server);
void uplinks_free(struct storage_server *server);

/* sync.c: our copy of the catalogue. */
void sync_init(struct storage_server *server);
void sync_advance(struct storage_server *server);
/* Notes the heads and runs. False if the message is not a well-formed Ordered. */
bool take_order(struct storage_server *server, const struct message *message);

/* writer.c: our own segments. */
void writer_advance(struct replica *replica);
void writer_on_sync(struct replica *replica, const struct msg_ordered *catalogue);
void writer_give_up(struct replica *replica, struct segment *segment);

/* sessions.c: appends from producers. */
void sessions_accept(struct storage_server *server, struct connection *connection);
void sessions_advance(struct storage_server *server);
/* The outcomes of a private segment's open. The first is false if no session waits for it. */
bool sessions_offer_segment(struct replica *replica, struct segment *segment, uint64_t nonce,
                            string_span allowed);
void sessions_on_refusal(struct storage_server *server, const struct msg_failure *failure);
void sessions_ask_again(struct storage_server *server);
/* Those on this segment or, if that is NULL, on any. */
void sessions_end_all(struct replica *replica, const struct segment *segment);
void sessions_end(struct replica *replica, uint64_t id);
void session_on_ordered(struct session *session, uint64_t sequence, uint64_t position);
void session_on_dropped(struct session *session);

/* resolve.c: which of a lost session's batches are in? */
void resolve_begin(struct storage_server *server, struct connection *connection,
                   const struct msg_resolve *resolve);
void resolve_advance(struct storage_server *server);
void on_close_session(struct replica *replica, uint32_t from,
                      const struct msg_close_session *request);
void on_session_closed(struct storage_server *server, const struct msg_session_closed *closed);

/* replication.c: copies between the servers of a shard. */
void replication_reconfigure(struct storage_server *server);
void replication_accept(struct storage_server *server, struct connection *connection);
void replication_advance(struct storage_server *server);
void replication_free(struct storage_server *server);
/* NULL for ourselves, and for a node that shares no shard with us. */
struct link *peer_link(const struct storage_server *server, uint32_t node);
struct link *column_link(const struct replica *replica, uint32_t column);

/* NULL too for a peer that is not likely to answer. */
struct link *live_column_link(const struct replica *replica, uint32_t column);

/* catch_up.c and supply.c: ordered batches from a replica that is ahead. */
bool on_fetched(struct replica *replica, const struct msg_fetched *fetched, struct slice batches);
void catch_up_advance(struct replica *replica);
/* Has every peer been asked for the next batch, in vain? */
bool catch_up_has_failed(const struct replica *replica);
void on_fetch(struct replica *replica, uint32_t node, const struct msg_fetch *fetch);
void supply_advance(struct storage_server *server);

/* mend.c and scrub.c: damage. The first takes a batch's first position, and says if it is news. */
bool mend_note_wound(struct replica *replica, uint64_t position);
bool mend_is_excused(const struct storage_server *server, uint64_t position);
void mend_forget_below(struct storage_server *server, uint64_t position);
void on_mend_offer(struct replica *replica, const struct msg_fetched *offer, struct slice batch);
void mend_advance(struct storage_server *server);
void scrub_init(struct storage_server *server);
void scrub_advance(struct storage_server *server);

/* space.c: the disk's room. The first blocks, for start-up. */
bool space_look_now(struct storage_server *server, struct error *error);
void space_advance(struct storage_server *server);
enum health space_health(struct storage_server *server);

/* hot_log.c: what is yet to be archived. */
void hot_log_advance(struct storage_server *server);
void hot_log_measure(struct storage_server *server);
bool hot_log_admits(struct storage_server *server);
void hot_log_charge(struct storage_server *server, size_t bytes);

static inline uint64_t hot_floor(const struct storage_server *server)
{
    return archive_hot_floor(&server->archive, &server->trims);
}

/* cursors.c: subscriptions. */
void cursors_accept(struct storage_server *server, struct connection *connection);
void cursors_advance(struct storage_server *server);

/* recent.c: applied batches on their way into the index. It takes over the pending batch. */
void recent_add(struct replica *replica, const struct run *run, const struct pending *pending,
                uint64_t run_location);
void recent_advance(struct storage_server *server);
/* Blocks, for recovery. */
bool recent_index_now(struct storage_server *server, struct error *error);
void recent_free(struct replica *replica);

/* checkpoint.c and recovery.c */
void checkpoint_advance(struct storage_server *server);
/* Whatever damaged a batch may have taken its outline too, which is not mended. So this gets a
 * checkpoint made beyond its file, as soon as can be. */
void checkpoint_pass_wound(struct storage_server *server, uint64_t location);
/* Runs in the index job, after its entries. */
bool checkpoint_flush_index(struct storage_server *server, struct error *error);
void checkpoint_on_index_flushed(struct storage_server *server);
void checkpoint_free_draft(struct storage_server *server);
bool checkpoint_adopt(struct storage_server *server, struct slice state, struct error *error);
bool storage_recover(struct storage_server *server, struct error *error);
