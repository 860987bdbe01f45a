/* libcutlog: a client for a durable, totally ordered log. docs/library.md is the guide.
 *
 * A client may be shared by any number of threads. A subscription belongs to one at a time.
 * After fork(), the child opens a client of its own and leaves the parent's alone. */
#ifndef CUTLOG_H
#define CUTLOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum cutlog_status {
    CUTLOG_OK,
    CUTLOG_INVALID,     /* Refused: the request is wrong, or over a limit. */
    CUTLOG_UNAVAILABLE, /* Refused: it could not be done now, and nothing was changed. */
    CUTLOG_UNKNOWN,     /* It may or may not have taken effect. */
    CUTLOG_TRIMMED,     /* The records have been deleted. */
    CUTLOG_DAMAGED,     /* No server has a good copy. */
    CUTLOG_NOT_FOUND,   /* There is no such position or file, or the cluster is gone. */
    CUTLOG_FULL,        /* Refused: too many of the disks are full. */
    CUTLOG_CONFLICT, /* Refused: a condition does not hold, or a claim or a hold is in the way. */

    /* From cutlog_next and cutlog_next_event, and not errors: */
    CUTLOG_END,
    CUTLOG_TIMEOUT,
    CUTLOG_GAP,

    CUTLOG_ABORTED, /* The caller's own handler or file descriptor failed. */
} cutlog_status;

/* Why this thread's last call failed. Valid until its next. */
const char *cutlog_error(void);

typedef struct cutlog_record {
    const char *topic; /* Topics and tags are 1 to 255 bytes of UTF-8. */
    const void *data;
    size_t size; /* Up to 4 MiB. */
    const char *const *tags;
    size_t tag_count; /* Up to 32. */
    /* Given by the log, and ignored by appends: */
    uint64_t position;
    int64_t time; /* Nanoseconds since 1970. It never falls as positions rise. */
} cutlog_record;

/* Zero means the default for each. */
typedef struct cutlog_options {
    uint32_t timeout_ms; /* How long a call waits without progress: 30 s. */
    size_t window_bytes; /* Appended but not yet acknowledged, before appends block: 16 MiB. */
    /* Picks the shard, from 0, for CUTLOG_ANY_SHARD. By default a client keeps to one. */
    int (*place)(void *context, const cutlog_record *records, size_t count, int shard_count);
    void *place_context;
    /* Makes every append under this claim: none is stored once the claim has left this epoch. */
    const char *claim;
    uint64_t claim_epoch;
} cutlog_options;

typedef struct cutlog cutlog;

/* `url` is "host:port[,host:port...]". NULL means $CUTLOG_URL, or else the nodes of `cutlog dev`.
 * Fails at once if no node is there. `options` may be NULL. */
cutlog_status cutlog_open(const char *url, const cutlog_options *options, cutlog **opened);

/* Opens another client of the same cluster, with its own options, connections and order of appends,
 * that shares this one's thread. They may be closed in any order. A callback of one holds up the
 * others, cannot close them, and is refused an append to one whose window is full. */
cutlog_status cutlog_open_sibling(cutlog *log, const cutlog_options *options, cutlog **opened);

/* Waits for pipelined appends, and refuses any that their callbacks make. End its subscriptions
 * first. Takes NULL. */
void cutlog_close(cutlog *log);

/* The timeout in force, for giving a sibling the same. */
uint32_t cutlog_timeout_ms(const cutlog *log);

/* Shards are numbered from 0. Appends to one that has been finalized go to another. */
int cutlog_shard_count(const cutlog *log);

#define CUTLOG_ANY_SHARD (-1)

/* Appends records (up to 16 MiB, of any topics) at adjacent positions, all or none. A client's
 * appends land once each, in the order made. `position`, if not NULL, gets the first. */
cutlog_status cutlog_append(cutlog *log, int shard, const cutlog_record *records, size_t count,
                            uint64_t *position);

/* Runs on the client's own thread, in the order of the appends. It may call cutlog_error and
 * cutlog_append_async, but nothing that waits. */
typedef void cutlog_done(void *context, cutlog_status status, uint64_t position);

/* Copies the records and returns, blocking only while the window is full. If it returns CUTLOG_OK,
 * `done` (which may be NULL) is called once. After one fails, so do all behind it, until
 * cutlog_flush has reported the failure: the log never holds a later append without an earlier. */
cutlog_status cutlog_append_async(cutlog *log, int shard, const cutlog_record *records,
                                  size_t count, cutlog_done *done, void *context);

/* Waits for the pipelined appends so far, and reports the first failure among them. */
cutlog_status cutlog_flush(cutlog *log);

/* The last position, or 0. It covers every append that was acknowledged before the call. */
cutlog_status cutlog_tail(cutlog *log, uint64_t *tail);

/* Deletes the records below a position: of one topic, or if `topic` is NULL of all but
 * event stores' and cutlog's own.
 * CUTLOG_CONFLICT if that would pass a hold. */
cutlog_status cutlog_trim(cutlog *log, const char *topic, uint64_t before);

typedef struct cutlog_range {
    uint64_t first, end; /* Positions. The end is the first that is left out. */
} cutlog_range;

/* Deletes the topic's records in up to 4,096 ranges, all or none. Other topics' records there stay.
 * CUTLOG_CONFLICT if a hold or a snapshot wants any of those positions. */
cutlog_status cutlog_drop(cutlog *log, const char *topic, const cutlog_range *ranges, size_t count);

/* Reads up to 65,536 positions, in any order. `records` gets an array in the same order, to be
 * freed with free(). */
cutlog_status cutlog_read(cutlog *log, const uint64_t *positions, size_t count,
                          cutlog_record **records);

/* As a query's topic, it gives the records of all event stores. */
#define CUTLOG_EVENTS "events/"

/* Zero means no restriction for each. */
typedef struct cutlog_query {
    const char *topic;
    const char *const *tags; /* A record must have them all. */
    size_t tag_count;
    uint64_t from;        /* A position. Without it, the first that is not trimmed. */
    int64_t since, until; /* Times: since <= time < until. */
    bool follow;          /* Wait for new records, and do not end at today's tail. */
    bool system;          /* With no topic, include those that start with "$". */

    /* Reads as a member of this named consumer, from the position that the cluster keeps for it.
     * `from` counts only if the consumer is new. One member is active, and the others stand by. */
    const char *consumer;
    bool hold; /* From now on, refuse trims that would pass the consumer's position. */
} cutlog_query;

typedef struct cutlog_subscription cutlog_subscription;

cutlog_status cutlog_subscribe(cutlog *log, const cutlog_query *query,
                               cutlog_subscription **subscription);

/* Gives the next record, valid until the next call, waiting for up to `timeout_ms` (-1: for ever).
 * A query by tag may wait longer while it asks the index. It never skips. When reading all topics,
 * CUTLOG_GAP says that `record->size` positions from `record->position` were trimmed by topic; go
 * on reading. CUTLOG_TRIMMED ends the subscription, with the first position left in
 * `record->position`. */
cutlog_status cutlog_next(cutlog_subscription *subscription, cutlog_record *record, int timeout_ms);

/* Takes NULL. A consumer's standby then takes over at once, from the last commit. */
void cutlog_unsubscribe(cutlog_subscription *subscription);

/* The topic's (NULL: any plain topic's) first record with the tag at or after a position, or its
 * last at or before one: CUTLOG_LAST gives the very last. CUTLOG_NOT_FOUND if there is none. Free
 * `record` with free(). */
#define CUTLOG_LAST UINT64_MAX
cutlog_status cutlog_next_by_tag(cutlog *log, const char *topic, const char *tag, uint64_t position,
                                 cutlog_record **record);
cutlog_status cutlog_previous_by_tag(cutlog *log, const char *topic, const char *tag,
                                     uint64_t position, cutlog_record **record);

/* Tells the cluster that all which cutlog_next has given this consumer is dealt with. Both calls
 * return CUTLOG_CONFLICT once another member has taken over: subscribe again to stand by. */
cutlog_status cutlog_commit(cutlog_subscription *subscription);

/* False while a consumer's member stands by. */
bool cutlog_is_active(cutlog_subscription *subscription);

/* These move or forget a consumer's position, and depose its active member. */
cutlog_status cutlog_seek_consumer(cutlog *log, const char *name, uint64_t position);
cutlog_status cutlog_delete_consumer(cutlog *log, const char *name);

/* Makes or moves a hold: trims of the topic (NULL: of any) may not pass the position. */
cutlog_status cutlog_hold(cutlog *log, const char *name, const char *topic, uint64_t position);

/* Deletes a hold, or stops a consumer from holding. */
cutlog_status cutlog_release_hold(cutlog *log, const char *name);

typedef struct cutlog_bookmark {
    const char *name;
    const char *topic; /* NULL for all. */
    uint64_t position; /* The first that it still wants. */
    bool holds, is_consumer;
    bool is_active; /* One of the consumer's members is. */
} cutlog_bookmark;

/* Lists the holds and consumers, by name. Free `bookmarks` with free(). */
cutlog_status cutlog_bookmarks(cutlog *log, cutlog_bookmark **bookmarks, size_t *count);

/* Waits as cutlog_next does for a consumer's member to become active, but takes no record. */
cutlog_status cutlog_await_turn(cutlog_subscription *subscription, int timeout_ms);

/* Where a later read would go on from. It passes records that the query leaves out. For a
 * consumer's member it is 0 until cutlog_await_turn or cutlog_next has found it active. */
uint64_t cutlog_position(const cutlog_subscription *subscription);

/* Moves a consumer's active member forwards without reading. The next commit covers the rest. */
cutlog_status cutlog_skip_to(cutlog_subscription *subscription, uint64_t position);

typedef struct cutlog_standing {
    bool is_active;
    uint64_t position, lag; /* If so: the next that it wants, and how many from there exist. */
    const char *outage;     /* Why it waits for the cluster, or NULL. */
} cutlog_standing;

/* They run on the thread that called cutlog_consume, and may use the client. Only `apply` is
 * required. One that returns false ends the call with CUTLOG_ABORTED, and nothing more is saved. */
typedef struct cutlog_handlers {
    void *context;
    /* Replaces the state with the last checkpoint and gives its position, or with an empty state
     * and 0. Without it, the consumer goes on from the cluster's commit: at least once. */
    bool (*restore)(void *context, uint64_t *position);
    bool (*apply)(void *context, const cutlog_record *record);
    /* Hears of a CUTLOG_GAP. Without it, a gap ends the call with CUTLOG_TRIMMED. */
    bool (*gap)(void *context, cutlog_range positions);
    /* Makes the state and the position durable, both or neither. `restore` requires it. */
    bool (*checkpoint)(void *context, uint64_t position);
    uint32_t checkpoint_ms; /* The period: 1 s. Also after a tenth of that with no records. */
    /* Called when the member's role changes, after each checkpoint, and every second. */
    void (*report)(void *context, const cutlog_standing *standing);
    /* Asked before each record, and every 100 ms unless a call waits for the cluster. */
    bool (*should_stop)(void *context);
} cutlog_handlers;

/* Runs a member of the query's named consumer, which stands by whenever another is active, until
 * the query ends or `should_stop` says so. It commits only positions that `checkpoint` has saved.
 * docs/consumers.md is the guide. */
cutlog_status cutlog_consume(cutlog *log, const cutlog_query *query,
                             const cutlog_handlers *handlers);

typedef struct cutlog_claim_change {
    const char *name;  /* Not starting with "$". */
    uint64_t expected; /* The epoch that it must be at, or 0 if nobody may have it. */
    /* Up to 64 that its holder may append to. One that ends in "/" allows all that start so. */
    const char *const *topics;
    size_t topic_count;
    bool retire; /* Give the name up, and do not take it. */
} cutlog_claim_change;

typedef struct cutlog_claim_state {
    uint64_t epoch;   /* 0 if nobody has it. */
    uint64_t tail;    /* Nothing of an earlier holder's lies beyond this position. */
    uint64_t idle_ms; /* Since its holder took or last checked it, or a new leader was elected. */
} cutlog_claim_state;

/* Takes or retires up to 64 names at once. CUTLOG_CONFLICT, with nothing changed, unless each is
 * at its expected epoch. `state`, if not NULL, gets the new epoch of those taken. */
cutlog_status cutlog_claim(cutlog *log, const cutlog_claim_change *changes, size_t count,
                           cutlog_claim_state *state);

/* Looks a claim up, as it is now. Its holder passes its epoch: that resets the idle time, or
 * gives CUTLOG_CONFLICT. Others pass 0. `state` may be NULL. */
cutlog_status cutlog_check_claim(cutlog *log, const char *name, uint64_t epoch,
                                 cutlog_claim_state *state);

/* The cluster trims a topic's records once they are older than `age_ms`, or lie before its newest
 * `bytes`. It keeps a little more than that, never less. Zero means no limit. */
typedef struct cutlog_retention {
    uint64_t age_ms, bytes;
} cutlog_retention;
#define CUTLOG_UNCHANGED UINT64_MAX

/* Either limit may be CUTLOG_UNCHANGED. The topic need not exist yet. */
cutlog_status cutlog_set_retention(cutlog *log, const char *topic, cutlog_retention retention);

#define CUTLOG_SNAPSHOTS "snapshots/"

/* Makes a read-only topic that points at what up to 64 topics or snapshots hold now, one after the
 * other. It copies nothing, and keeps those records through any trim. Its name starts with
 * CUTLOG_SNAPSHOTS. CUTLOG_CONFLICT if that is taken. */
cutlog_status cutlog_snapshot(cutlog *log, const char *name, const char *const *topics,
                              size_t count);

/* Trims all of a topic and forgets its retention, or deletes a snapshot. */
cutlog_status cutlog_delete_topic(cutlog *log, const char *topic);

/* Told now and then how far long work has come. `step` is a phrase such as "archiving". */
typedef struct cutlog_progress {
    void (*report)(void *context, const char *step, uint64_t done, uint64_t total);
    void *context;
} cutlog_progress;

typedef struct cutlog_topic {
    const char *name;
    uint64_t records, bytes; /* Bytes count tags and framing, before compression and copies. */
    uint64_t archived_records, archived_bytes; /* Those of them that are in extents. */
    uint64_t first, last;                      /* Positions, or 0 if it has no records. */
    int64_t oldest, newest;                    /* Their times. */
    cutlog_retention retention;
    bool is_snapshot;
} cutlog_topic;

/* Lists, by name, the snapshots and the topics that have records or retention: all of them, or just
 * the one named. It counts the hot log's records. `progress` may be NULL. Free `topics` with
 * free(). */
cutlog_status cutlog_topics(cutlog *log, const char *name, const cutlog_progress *progress,
                            cutlog_topic **topics, size_t *count);

/* Moves every record so far, of every topic, into extents now. It returns once they are coded as
 * the cluster's size allows. After a failure the cluster still goes on with it. */
cutlog_status cutlog_archive(cutlog *log, const cutlog_progress *progress);

typedef struct cutlog_archive_state {
    uint64_t position, lag; /* The first that is not archived, and how many are not. */
    uint64_t records_ever;  /* That have reached extents, including those since deleted. */
    uint64_t extents;
    uint64_t bytes, disk_bytes; /* Of the records, and of all the copies and fragments. */
    uint64_t uncoded;  /* Extents that wait for the code that the cluster's size calls for, */
    uint64_t degraded; /* and that have a copy or fragment damaged, or on a node that is down. */
} cutlog_archive_state;

cutlog_status cutlog_check_archive(cutlog *log, cutlog_archive_state *state);

typedef struct cutlog_extent {
    uint64_t id; /* Piece N is the file extent-ID-N in its node's directory. */
    cutlog_range positions;
    uint64_t bytes, disk_bytes;
    char code[16]; /* Such as "3 copies", "RS(4,2)" or "LRC(12,2,2)". */
    int piece_count;
    int nodes[16];    /* That hold each copy or fragment. */
    unsigned missing; /* A bit for each that is damaged, or on a node that is down. */
} cutlog_extent;

/* Lists them by position. Free `extents` with free(). */
cutlog_status cutlog_extents(cutlog *log, cutlog_extent **extents, size_t *count);

/* Files are kept by name as records, in the topics `base` and `base`/NAME: see docs/files.md.
 * `progress` and `file` may be NULL. The descriptor is used from where it is, and left open. */
typedef struct cutlog_file {
    const char *name;
    uint64_t size;
    uint32_t checksum;      /* CRC-32C. */
    cutlog_range positions; /* Its bytes lie among these. They rise with each version. */
    int64_t time;           /* When it was stored. A put leaves this 0. */
} cutlog_file;

/* Stores all that `input` gives, and replaces any file of that name in one step. CUTLOG_CONFLICT if
 * a later put or delete of the name overtakes it. */
cutlog_status cutlog_put_file(cutlog *log, const char *base, const char *name, int input,
                              const cutlog_progress *progress, cutlog_file *file);

/* Writes one version to `output`, and checks it. After a failure, discard what was written.
 * CUTLOG_NOT_FOUND if there is none, and CUTLOG_CONFLICT if it is replaced or deleted midway. */
cutlog_status cutlog_get_file(cutlog *log, const char *base, const char *name, int output,
                              const cutlog_progress *progress, cutlog_file *file);

/* Also ends any put of the name, and frees what killed ones left, even if CUTLOG_NOT_FOUND. */
cutlog_status cutlog_delete_file(cutlog *log, const char *base, const char *name);

/* Lists them by name: all, or just the one named. Free `files` with free(). */
cutlog_status cutlog_files(cutlog *log, const char *base, const char *name, cutlog_file **files,
                           size_t *count);

/* Event stores: docs/events.md is the guide. A store's name is 1 to 247 bytes of UTF-8, and it is
 * empty until its first append. All of these calls are linearizable. */

typedef struct cutlog_event {
    const char *type; /* As a tag, but with no control characters. */
    const void *data;
    size_t size; /* Up to 4 MiB. */
    const char *const *tags;
    size_t tag_count; /* Up to 32. */
    /* Given by the store, and ignored by appends: */
    uint64_t number;   /* In its store: from 1, with no gaps. */
    uint64_t position; /* In the log, which orders the events of all stores. */
    uint64_t version;  /* In the stream that is being read, if one is. */
} cutlog_event;

/* Matches an event that has any of the types (if there are any) and all of the tags. */
typedef struct cutlog_item {
    const char *const *types;
    size_t type_count;
    const char *const *tags;
    size_t tag_count;
} cutlog_item;

/* Matches what any item does or, with no items, every event. Up to 20,000 types and tags in all. */
typedef struct cutlog_event_query {
    const cutlog_item *items;
    size_t count;
} cutlog_event_query;

/* Fails if an event whose number is above `after` matches. */
typedef struct cutlog_condition {
    cutlog_event_query query;
    uint64_t after;
} cutlog_condition;

/* A stream is the events that have its name as a tag, and its version is how many there are. */
typedef struct cutlog_expectation {
    const char *stream;
    uint64_t version;
} cutlog_expectation;

/* Only the store, and events or an upstream, are required. */
typedef struct cutlog_event_append {
    const char *store;
    const cutlog_event *events; /* Up to 10,000, with 40,000 tags and 16 MiB of data. */
    size_t count;
    const cutlog_condition *condition;
    const cutlog_expectation *expectations;
    size_t expectation_count;
    /* Once an append with this key is stored, another gets its answer and stores nothing, whatever
     * its conditions. One with other events or another upstream position is CUTLOG_INVALID. */
    const char *idempotency_key;
    /* Records how far a projection has read. It fails unless this is beyond what was recorded. If
     * the append stands for several positions, give the first too, so that none is applied twice.
     */
    const char *upstream;
    uint64_t upstream_position, upstream_first;
} cutlog_event_append;

/* Stores all of it or, with CUTLOG_CONFLICT, none. `head`, if not NULL, gets the number of the
 * store's last event just after. It takes effect once at most, across any failover. */
cutlog_status cutlog_append_events(cutlog *log, const cutlog_event_append *append, uint64_t *head);
/* Copies it and returns, blocking only while the window is full. If it returns CUTLOG_OK, `done` is
 * called once, with the head. A client's appends to a store are decided in the order made, each on
 * its own conditions. They may be answered in another order. cutlog_close waits for them, and
 * cutlog_flush does not. */
cutlog_status cutlog_append_events_async(cutlog *log, const cutlog_event_append *append,
                                         cutlog_done *done, void *context);

/* Zero means no restriction for each, apart from the store. */
typedef struct cutlog_event_read {
    const char *store;
    cutlog_event_query query;
    const char *stream; /* In place of a query. `from` is then a version. */
    uint64_t from;      /* The first number to give: the lowest or, backwards, the highest. */
    uint64_t limit;
    bool backwards;
    bool follow; /* Wait for new events, through any outage, and do not end at today's head. */
} cutlog_event_read;

/* It belongs to one thread at a time. */
typedef struct cutlog_events cutlog_events;

cutlog_status cutlog_read_events(cutlog *log, const cutlog_event_read *read,
                                 cutlog_events **events);
/* Runs as a cutlog_done does, and gets `events` to close, or NULL after a failure. Within it,
 * cutlog_next_event gives what has arrived with the answer, and then CUTLOG_END or CUTLOG_TIMEOUT.
 */
typedef void cutlog_read_done(void *context, cutlog_status status, cutlog_events *events);
cutlog_status cutlog_read_events_async(cutlog *log, const cutlog_event_read *read,
                                       cutlog_read_done *done, void *context);
/* The store's last number when the read began, or 0: the `after` for a decision that rests on it.
 */
uint64_t cutlog_head(const cutlog_events *events);
/* Gives the next event, valid until the next call, or CUTLOG_END. It waits for up to `timeout_ms`
 * (-1: for ever), and never skips. */
cutlog_status cutlog_next_event(cutlog_events *events, cutlog_event *event, int timeout_ms);
/* Takes NULL. Close them all before their client. */
void cutlog_close_events(cutlog_events *events);

/* The last position that an append recorded for the upstream. CUTLOG_NOT_FOUND if none has. */
cutlog_status cutlog_upstream_position(cutlog *log, const char *store, const char *upstream,
                                       uint64_t *position);

/* An aggregate's state, of up to 4 MiB, as of the event with this number. */
typedef struct cutlog_aggregate {
    uint64_t number;
    const void *data;
    size_t size;
} cutlog_aggregate;

/* Keeps it, unless the name has a snapshot as of a later event. */
cutlog_status cutlog_save_aggregate(cutlog *log, const char *store, const char *name,
                                    const cutlog_aggregate *aggregate);
/* CUTLOG_NOT_FOUND if the name has no snapshot. Free `aggregate` with free(). */
cutlog_status cutlog_load_aggregate(cutlog *log, const char *store, const char *name,
                                    cutlog_aggregate **aggregate);

/* A range of a table's names: of stores in "events", and of tags in "tags". */
typedef struct cutlog_partition {
    const char *table;
    const char *low, *high;     /* `high` is left out. Either is empty if there is no bound. */
    int owner, standby, target; /* Nodes, or -1. The target is where it is moving to. */
    bool owner_is_ready, standby_is_ready; /* It answers, and is level with the log. */
    uint64_t load, bytes;                  /* Calls a second, and its size on the owner's disk. */
    uint64_t checkpoint; /* The position that a new server would read the log from, or 0. */
} cutlog_partition;

/* Lists them by table and name. Free `partitions` with free(). */
cutlog_status cutlog_partitions(cutlog *log, cutlog_partition **partitions, size_t *count);
/* These act on the partition that has the name, and return once it is done. A split makes it the
 * first name of a new one. A merge joins the partition to the one below, and first moves it there.
 * CUTLOG_CONFLICT if there is nothing to do. */
cutlog_status cutlog_split_partition(cutlog *log, const char *table, const char *name);
cutlog_status cutlog_merge_partition(cutlog *log, const char *table, const char *name);
cutlog_status cutlog_move_partition(cutlog *log, const char *table, const char *name, int node);

typedef struct cutlog_node {
    int id;
    const char *address, *directory, *domain;
    bool stores, orders, aggregates; /* Its roles. */
    bool up, leader;
    bool votes, full, draining;
    int pid; /* 0 unless it is up. */
} cutlog_node;

/* Asks every node how it is. Free `nodes` with free(). */
cutlog_status cutlog_nodes(cutlog *log, cutlog_node **nodes, size_t *count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
