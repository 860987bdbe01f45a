/* The messages of wire/cutlog.fbs as plain C. Spans and strings are borrowed: from the sender
 * while encoding, from the encoded bytes after decoding. A decoded string is never NULL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/limits.h"
#include "base/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PROTOCOL_VERSION = 4 };

/* Adjacent records of one segment, and their place in the log. */
struct run {
    uint64_t offset;   /* How many of the shard's records precede them: this numbers the runs. */
    uint64_t position; /* Of the first. */
    uint64_t segment;
    uint64_t index; /* How many of the segment's records precede them. */
    int64_t time;
    uint32_t count, shard;
};

/* A point in a shard's order: `offset` records lie before it, and the rest at `position` or on. */
struct mark {
    uint64_t offset, position;
};

struct vote {
    uint64_t ballot, size;
};

/* One shard's part of a report or cut. It owns the next `segments` segment counts. */
struct shard_report {
    uint64_t synced; /* The offset up to which both runs and data are on disk. */
    uint32_t shard;
    uint16_t segments;
    uint8_t column; /* Which of the shard's servers speaks, or COLUMN_MERGED for an aggregator. */
    uint8_t quorum; /* How many servers must agree: f+1. */
};

enum { COLUMN_MERGED = COPIES_MAX };

struct segment_count {
    uint64_t segment, count;
};

/* One shard's part of a cut that gives growth. It owns one for each of its open segments. */
struct shard_step {
    uint32_t skipped; /* Shards since the last. */
    uint32_t lag;     /* How far its `synced` is behind what it had ordered. */
};

struct shard_offset {
    uint64_t offset, shard;
};

/* An open segment. A sealed one is forgotten: its runs say all that matters. */
struct segment_facts {
    uint64_t id;    /* The slot of its open. */
    uint64_t nonce; /* Lets the writer tell it from one that it opened in an earlier life. */
    uint64_t count; /* Records ordered. */
    uint64_t claim; /* The fingerprint of the claim that it is private to, or 0. */
    uint32_t shard;
    uint16_t writer;
    uint16_t topics; /* In a sync, it owns this many of those that are `allowed`. */
};

struct trim_point {
    uint64_t before, version;
};

struct receipt {
    uint64_t sequence, position;
};

struct section_place {
    uint64_t position; /* Of the section's first record. */
    int64_t time;
};

struct file_extent {
    uint32_t number, end;
};

/* Owns the next `segments` segment counts. */
struct replica_mark {
    struct mark mark;
    uint32_t shard, segments;
};

struct file_use {
    uint64_t first, end, file;
};

struct node_facts {
    uint64_t ticket; /* Random, so that whoever added it can find it. 0 for a founder. */
    uint32_t number;
    uint32_t parent; /* The aggregator above this one, or NO_NODE for the ordering leader. */
    uint8_t roles, standing, health;
    uint8_t votes;         /* The ordering role asks for this, and the leader grants it. */
    uint8_t is_bypassed;   /* An aggregator that some of its children cannot reach. */
    uint8_t is_configured; /* The configuration file has the last word on its address. */
    uint16_t has_pieces;   /* Of extents. */
};

/* A shard has one set of servers for as long as it is open. To change them is to close it. */
struct layout_shard {
    uint64_t first;  /* None of its records lies below this position, */
    struct mark end; /* nor, once it is closed, beyond this. */
    uint32_t number;
    uint32_t aggregator; /* Where its servers report, or NO_NODE for the ordering leader. */
    uint32_t servers[COPIES_MAX];
    uint32_t joiner; /* Is copying it, and will then take the column `leaver`. Or NO_NODE. */
    uint16_t leaver, state;
    uint32_t whole; /* A bit for each column that has synced all of it. */
};

/* As in struct node_options. Zero means the default. */
struct tuning {
    uint64_t repair_delay, repair_rate, scrub_rate, scrub_period;
    uint64_t extent_size, extent_age, archive_delay, archives_on_demand;
    uint64_t partition_memory, split_size, split_load;
};

/* Owns the next `topics` topics. */
struct claim_change {
    uint64_t expected; /* The name's epoch, or 0 if nobody has it. */
    uint32_t topics, retires;
};

struct claim_facts {
    uint64_t epoch, topics;
};

struct bookmark_facts {
    uint64_t position; /* The first that is still wanted. */
    uint16_t holds, is_consumer;
    uint32_t is_active; /* Only in a listing. */
};

/* A request, remembered so that its repeat gets the same answer. */
struct outcome {
    uint64_t request, slot, tail;
    uint64_t refusal; /* enum error_code */
};

struct shard_position {
    uint64_t position, shard;
};

typedef SPAN(const char *) string_span;
typedef VECTOR(const char *) string_vector;

#include "wire/archive_message.h"
#include "wire/partition_message.h"

struct msg_empty {
    char unused;
};

/* The first message from whoever dialled. A cluster of 0 means any. */
struct msg_hello {
    uint32_t version;
    uint64_t cluster;
    uint32_t service, node;
    uint32_t target; /* The node that is wanted, which may have been replaced at its address. */
    uint64_t layout; /* The version that the dialler has. */
};

/* From a client, whatever follows waits until the node has this version of the layout. */
struct msg_ping {
    uint64_t layout;
    bool wants_echo;
};

struct msg_layout {
    uint64_t cluster, version;
    uint32_t policy, failures;
    SPAN(struct node_facts) nodes;
    string_span names; /* Each node's address, directory and domain. */
    SPAN(struct layout_shard) shards;
    SPAN(struct tuning) tuning; /* One. */
    SPAN(struct partition_facts) partitions;
    string_span lows;
    SPAN(struct checkpoint_facts) checkpoints;
};

struct msg_failure {
    uint64_t
        request;   /* What it refuses, if not the connection: a subscription, nonce or sequence. */
    uint32_t code; /* enum error_code */
    uint64_t position;
    const char *text;
};

struct msg_redirect {
    uint32_t leader;
};

struct msg_welcome {
    uint32_t node, leader, pid;
    const char *directory;
};

/* Would you promise this ballot? Asking changes nothing, so it cannot unseat a live leader. */
struct msg_probe {
    uint64_t ballot, chosen;
};

struct msg_support {
    uint64_t ballot;
};

struct msg_prepare {
    uint64_t ballot, chosen;
};

/* The votes for the slots after the candidate's `chosen`. The body holds their values. */
struct msg_promise {
    uint64_t ballot;
    SPAN(struct vote) votes;
};

struct msg_accept {
    uint64_t ballot, slot, chosen;
};

struct msg_heartbeat {
    uint64_t ballot, sent, chosen, round;
};

struct msg_accepted {
    uint64_t ballot;
    uint64_t synced, received; /* Every slot up to these is chosen, or voted in this ballot. */
    uint64_t round;
    int64_t wall;
    bool behind; /* Please resend from `received`. */
};

/* With a ballot of 0, it only teaches a candidate what has been chosen. */
struct msg_snapshot {
    uint64_t ballot, slot;
};

struct msg_reject {
    uint64_t promised;
};

/* Local cuts, with shards ascending. For each, it lists every segment with records to be ordered.
 */
struct msg_report {
    SPAN(struct shard_report) shards;
    SPAN(struct segment_count) counts;
    bool wants_tail; /* After every cut, even one with nothing of its shards'. */
};

/* A global cut: the shards that have changed, ascending, in either form of ordering/cuts.h. */
struct msg_cut {
    int64_t time;
    SPAN(struct shard_report) shards;
    SPAN(struct segment_count) counts;
    SPAN(struct shard_step) steps;
    SPAN(uint64_t) growths;
};

/* A shared segment opens only if the writer has none in the shard.
 * A private one opens only if the claim is at this epoch, and seals the claim's others. */
struct msg_open {
    uint32_t shard, writer;
    uint64_t nonce;
    const char *claim;
    uint64_t epoch;
};

struct msg_seal {
    uint32_t shard;
    uint64_t segment;
};

struct msg_trim {
    const char *topic; /* Empty for the whole log. */
    uint64_t before, request;
};

/* Changes to the layout, with the fields that each uses. Nodes and shards are given by id. */
enum change_kind {
    /* Asked for by operators. */
    CHANGE_ADD_NODE,     /* ticket, address, directory, domain, and the roles as value */
    CHANGE_REPLACE_NODE, /* node, ticket, directory, a new address or none, and 1 as value to accept
                            loss */
    CHANGE_DRAIN_NODE,   /* node, and 0 as value to stop draining it */
    CHANGE_REMOVE_NODE,  /* node, which nothing needs any more */
    CHANGE_SET_ORDERING, /* node, and whether it is to have that role as value */
    CHANGE_ADD_SHARD,    /* servers, and its aggregator as node */
    CHANGE_FINALIZE,     /* shard, and the servers of a new one to take its load, if any */
    /* Decided by the ordering leader. */
    CHANGE_REOPEN,      /* shard, and the servers with which its number goes on */
    CHANGE_SET_HEALTH,  /* node, value */
    CHANGE_SET_BYPASS,  /* node, value */
    CHANGE_SET_ADDRESS, /* node, address */
    CHANGE_SET_VOTE,    /* node, value */
    CHANGE_SET_JOINER,  /* shard, node or NO_NODE, and the column that it is to take as value */
    /* Reported by a storage server. */
    CHANGE_HAS_WHOLE, /* shard, node. For a joiner, this relocates the copy. */
};

struct msg_change {
    uint64_t request; /* Random, or 0 if a repeat could do no harm. */
    uint32_t kind, node, shard;
    uint64_t value;
    SPAN(uint32_t) servers;
    uint64_t ticket;
    const char *address, *directory, *domain;
};

/* Takes or retires each name, if all are at their expected epochs. */
struct msg_claim {
    uint64_t request;
    SPAN(struct claim_change) changes;
    string_span names, topics;
};

/* Holds and named consumers are both bookmarks: a name, a topic and a position. */
enum bookmark_action {
    BOOKMARK_HOLD,    /* Makes or moves a hold. */
    BOOKMARK_RELEASE, /* Deletes a hold, or stops a consumer from holding. */
    BOOKMARK_JOIN,    /* By a consumer's active member. A new consumer starts at the position. */
    BOOKMARK_COMMIT,  /* By the same. It only goes forwards. */
    BOOKMARK_SEEK,    /* These two depose the active member. */
    BOOKMARK_DELETE,
};

struct msg_bookmark {
    uint64_t request;
    uint32_t action;
    const char *name, *topic;
    uint64_t position;
    uint64_t epoch; /* Of the active member's claim. */
    bool holds;
};

/* Given the epoch that the claim is at, it also counts as a sign of its holder's life. */
struct msg_check_claim {
    const char *name;
    uint64_t epoch;
};

struct msg_answer {
    uint64_t tail, version;
    uint64_t epoch, idle; /* Of a claim. */
    uint64_t position;    /* Of a bookmark. */
    uint64_t archived;    /* The first position that is not in the extents. */
};

/* A listing of bookmarks, or part of a snapshot. The names are each claim's with its topics, then
 * each bookmark's with its topic. */
struct msg_registry {
    SPAN(struct claim_facts) claims;
    SPAN(struct bookmark_facts) bookmarks;
    string_span names;
    SPAN(struct outcome) outcomes;
};

/* A node's heartbeat to the ordering leader. */
struct msg_pulse {
    uint32_t health;
    SPAN(uint32_t) unreachable;   /* Its peers and aggregators that do not answer it. */
    uint64_t hot_from, hot_bytes; /* What its journal holds from the first position not archived. */
    uint64_t room;                /* Free on its disk. */
    bool has_tags;                /* It has stored a record that the tag index would list. */
    SPAN(struct partition_report) partitions;
    string_span split_points; /* Where each is best cut in two, or empty. */
};

/* Asks for the catalogue: these shards' segments and later runs, and trims after `version`. */
struct msg_sync {
    uint64_t version;
    SPAN(struct shard_offset) shards;
};

/* What was ordered. Segments and trims come only in snapshots and the answer to a sync, whose
 * body is an Archive message if that has news. */
struct msg_ordered {
    uint64_t version; /* The slot of the last change to segments, trims or the layout. */
    uint64_t slot;    /* The last that the leader had applied, if this came down the tree. */
    uint64_t tail;
    int64_t time;
    SPAN(struct shard_offset) heads; /* How many records each shard has up to the tail. */
    SPAN(struct run) runs;
    SPAN(struct segment_facts) segments;
    SPAN(struct trim_point) trims;
    string_span topics;  /* One for each trim. */
    string_span allowed; /* The topics that private segments may take. */
};

struct msg_open_session {
    uint32_t shard;
    const char *claim; /* Empty for the shared segment. */
    uint64_t epoch;
};

/* Here and in `stored`, every batch of the session without a receipt lies after `mark`. */
struct msg_granted {
    uint64_t segment, session;
    struct mark mark;
};

/* A sequence of 0 only moves the mark. */
struct msg_stored {
    uint64_t sequence, position;
    struct mark mark;
};

struct msg_resolve {
    uint32_t shard;
    uint64_t segment, session, producer;
    struct mark mark;
};

/* One step of the search, which has reached `mark`. It is `complete` while it has met no trimmed
 * batches. If the last step is, the batches without a receipt are not in the log and never will be.
 */
struct msg_resolved {
    SPAN(struct receipt) receipts;
    struct mark mark;
    bool complete, more;
};

struct msg_copy {
    uint32_t shard;
    uint64_t segment, index;
};

/* Asks the writer to copy its unordered batches again. */
struct msg_resend {
    uint32_t shard;
};

struct msg_close_session {
    uint32_t shard;
    uint64_t segment, session;
};

/* The session has no batch at or after the index `end`. */
struct msg_session_closed {
    uint32_t shard;
    uint64_t segment, session, end;
};

struct msg_fetch {
    uint32_t shard;
    uint64_t position;
    bool mends; /* Only the batch at the position is wanted. */
};

/* A run for each batch in the body. Offsets that the runs skip were trimmed as of `version`; a
 * last run of no records marks such a skip at the end. */
struct msg_fetched {
    uint32_t shard;
    uint64_t version;
    uint64_t from; /* The fetch's position, */
    bool mends;    /* and its kind. */
    SPAN(struct run) runs;
    bool more;
    bool lacks_last; /* The last run has no batch: our copy is damaged. */
};

/* Replaces the connection's subscription. It is served once the server has seen `version`. */
struct msg_subscribe {
    uint64_t request;
    uint32_t shard;
    uint64_t version, from, end;
    int64_t since;
    const char *topic;        /* Empty for all. */
    SPAN(uint64_t) positions; /* Ascending, or none for all. */
    uint32_t view;
    /* If not 0, each section holds a struct counted as its one record, and none of the data. A
     * topic's whole share of an extent may be one tally, if it is of at most this many bytes. */
    uint64_t grain;
    bool archived; /* From the extents, and not a shard. */
    bool stays;    /* Do not redirect it to the node that has them. */
    /* Then the topic is a table's family, of which it wants these names. A derived table is sent
     * records without their data. */
    bool is_family;
    const char *low, *high;
};

/* The body holds the sections, cut down to the records that the reader may have. */
struct msg_delivery {
    uint64_t request;
    uint64_t watermark; /* The shard has nothing more for the reader below this. */
    uint64_t tail;      /* As the server last heard. */
    uint64_t trimmed;   /* Where the highest trim or drop ends: no hole lies above it. */
    uint64_t deleted;   /* The same, without the drops of old checkpoints. */
    SPAN(struct section_place) sections;
};

struct msg_journal_checkpoint {
    uint64_t replay_from, end;
    SPAN(struct file_extent) files; /* Those kept from before the file of `replay_from`. */
};

struct msg_storage_checkpoint {
    SPAN(struct replica_mark) replicas;
    SPAN(struct segment_count) counts;
    SPAN(struct file_use) uses;
    string_span topics;                  /* One for each use. */
    SPAN(struct shard_position) wounds;  /* Batches that are known to be damaged, */
    SPAN(struct shard_position) excused; /* and those that are trimmed as well. */
};

/* X(type, table in the schema, struct, member of struct message), in the schema's order. */
#define MESSAGE_TYPES(X)                                                                           \
    X(MSG_HELLO, Hello, msg_hello, hello)                                                          \
    X(MSG_PING, Ping, msg_ping, ping)                                                              \
    X(MSG_LAYOUT, Layout, msg_layout, layout)                                                      \
    X(MSG_FAILURE, Failure, msg_failure, failure)                                                  \
    X(MSG_REDIRECT, Redirect, msg_redirect, redirect)                                              \
    X(MSG_WELCOME, Welcome, msg_welcome, welcome)                                                  \
    X(MSG_PROBE, Probe, msg_probe, probe)                                                          \
    X(MSG_SUPPORT, Support, msg_support, support)                                                  \
    X(MSG_PREPARE, Prepare, msg_prepare, prepare)                                                  \
    X(MSG_PROMISE, Promise, msg_promise, promise)                                                  \
    X(MSG_ACCEPT, Accept, msg_accept, accept)                                                      \
    X(MSG_HEARTBEAT, Heartbeat, msg_heartbeat, heartbeat)                                          \
    X(MSG_ACCEPTED, Accepted, msg_accepted, accepted)                                              \
    X(MSG_SNAPSHOT, Snapshot, msg_snapshot, snapshot)                                              \
    X(MSG_REJECT, Reject, msg_reject, reject)                                                      \
    X(MSG_REPORT, Report, msg_report, report)                                                      \
    X(MSG_CUT, Cut, msg_cut, cut)                                                                  \
    X(MSG_OPEN, Open, msg_open, open)                                                              \
    X(MSG_SEAL, Seal, msg_seal, seal)                                                              \
    X(MSG_TRIM, Trim, msg_trim, trim)                                                              \
    X(MSG_CHANGE, Change, msg_change, change)                                                      \
    X(MSG_CLAIM, Claim, msg_claim, claim)                                                          \
    X(MSG_BOOKMARK, Bookmark, msg_bookmark, bookmark)                                              \
    X(MSG_TAIL, Tail, msg_empty, tail)                                                             \
    X(MSG_CHECK_CLAIM, CheckClaim, msg_check_claim, check_claim)                                   \
    X(MSG_LIST_BOOKMARKS, ListBookmarks, msg_empty, list_bookmarks)                                \
    X(MSG_ANSWER, Answer, msg_answer, answer)                                                      \
    X(MSG_REGISTRY, Registry, msg_registry, registry)                                              \
    X(MSG_PULSE, Pulse, msg_pulse, pulse)                                                          \
    X(MSG_SYNC, Sync, msg_sync, sync)                                                              \
    X(MSG_ORDERED, Ordered, msg_ordered, ordered)                                                  \
    X(MSG_OPEN_SESSION, OpenSession, msg_open_session, open_session)                               \
    X(MSG_GRANTED, Granted, msg_granted, granted)                                                  \
    X(MSG_APPEND, Append, msg_empty, append)                                                       \
    X(MSG_STORED, Stored, msg_stored, stored)                                                      \
    X(MSG_RESOLVE, Resolve, msg_resolve, resolve)                                                  \
    X(MSG_RESOLVED, Resolved, msg_resolved, resolved)                                              \
    X(MSG_COPY, Copy, msg_copy, copy)                                                              \
    X(MSG_RESEND, Resend, msg_resend, resend)                                                      \
    X(MSG_CLOSE_SESSION, CloseSession, msg_close_session, close_session)                           \
    X(MSG_SESSION_CLOSED, SessionClosed, msg_session_closed, session_closed)                       \
    X(MSG_FETCH, Fetch, msg_fetch, fetch)                                                          \
    X(MSG_FETCHED, Fetched, msg_fetched, fetched)                                                  \
    X(MSG_SUBSCRIBE, Subscribe, msg_subscribe, subscribe)                                          \
    X(MSG_DELIVERY, Delivery, msg_delivery, delivery)                                              \
    X(MSG_ASSIGN, Assign, msg_assign, assign)                                                      \
    X(MSG_TASK_END, TaskEnd, msg_task_end, task_end)                                               \
    X(MSG_SURVEY, Survey, msg_survey, survey)                                                      \
    X(MSG_TOPIC, Topic, msg_topic, topic)                                                          \
    X(MSG_TICK, Tick, msg_tick, tick)                                                              \
    X(MSG_INQUIRE, Inquire, msg_inquire, inquire)                                                  \
    X(MSG_ARCHIVE, Archive, msg_archive, archive)                                                  \
    X(MSG_UPLOAD, Upload, msg_upload, upload)                                                      \
    X(MSG_PAGES, Pages, msg_pages, pages)                                                          \
    X(MSG_PIECE_END, PieceEnd, msg_piece_end, piece_end)                                           \
    X(MSG_READ_PIECE, ReadPiece, msg_read_piece, read_piece)                                       \
    X(MSG_PARTITION, Partition, msg_partition, partition)                                          \
    X(MSG_CALL, Call, msg_call, call)                                                              \
    X(MSG_REPLY, Reply, msg_reply, reply)                                                          \
    X(MSG_JOURNAL_CHECKPOINT, JournalCheckpoint, msg_journal_checkpoint, journal_checkpoint)       \
    X(MSG_STORAGE_CHECKPOINT, StorageCheckpoint, msg_storage_checkpoint, storage_checkpoint)

#define MESSAGE_ENUMERATOR(type, table, fields, member) type,
#define MESSAGE_MEMBER(type, table, fields, member) struct fields member;

enum message_type { MSG_NONE, MESSAGE_TYPES(MESSAGE_ENUMERATOR) };

struct message {
    enum message_type type;
    union {
        MESSAGE_TYPES(MESSAGE_MEMBER)
    };
    /* These back the spans of a decoded message that are not in its bytes. */
    string_vector strings;
    void *unpacked[4];
};

/* A pointer to a temporary message: MESSAGE(MSG_SEAL, .seal = {shard, segment}). */
#define MESSAGE(...) (&(const struct message){.type = __VA_ARGS__})

enum { MESSAGE_ALIGNMENT = 8 };

/* Appends the encoding, whose size is a multiple of MESSAGE_ALIGNMENT. */
void message_encode(const struct message *source, byte_vector *out);

/* Verifies untrusted bytes. On success the caller must call message_release. Its arrays may
 * unpack to FRAME_BYTES_MAX in all. */
bool message_decode(const uint8_t *data, size_t size, struct message *target);
/* The type of an encoding that is trusted, or MSG_NONE if it is empty. */
enum message_type message_peek_type(const uint8_t *data, size_t size);

/* Encoding and decoding for a message that follows its size, so that more can follow it. Decoding
 * moves `data` and `size` past it. These are for snapshots and files, and may unpack to any size.
 */
void message_encode_sized(const struct message *source, byte_vector *out);
bool message_decode_sized(const uint8_t **data, size_t *size, struct message *target);

/* Harmless after a decoding that failed. */
void message_release(struct message *target);

#ifdef __cplusplus
}
#endif
