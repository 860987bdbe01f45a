/* Shared by the partition server's own files.
 *
 *   commands -> decide job -> flight -> the log -> answers
 *                   |                      |
 *                overlay      feed ->  apply job -> the store -> read jobs -> claim check ->
 * answers
 *
 * A partition that changes its range or its owner, or loses its claim, is dropped whole. Its
 * callers are hung up on and call again, and a new one starts from what the store has. */
#pragma once

#include "client/control.h"
#include "client/producer.h"
#include "client/reader.h"
#include "consumers/partition/coverage.h"
#include "consumers/partition/partition_server.h"
#include "runtime/chore.h"

/* How the node's memory for partitions is shared out, in sixteenths. */
enum memory_use {
    FOR_STORE = 10,
    FOR_KNOWN_KEYS = 2,
    FOR_CALLS = 2,
    FOR_FEEDS = 1,
    FOR_UNAPPLIED = 1
};

/* A job on the store. Its failure is not the node's: all that the store holds can be rebuilt. */
struct errand {
    struct chore chore;
    struct partition_server *server;
    bool (*run)(struct errand *errand, struct kv *kv, struct error *error);
    bool is_out; /* Started, and its result not yet taken. */
    bool has_failed;
    struct error error;
};

/* One client's connection. */
struct patron {
    struct partition_server *server;
    struct connection *connection; /* NULL once closed. It stays for its calls. */
    size_t weight;                 /* Of its calls. */
    uint64_t turn;                 /* That its last call ends at. */
    /* A command of its was refused undecided. If that answer were lost, a later command's receipt
     * would make it look like a failed condition. So it must connect again before any is decided.
     */
    bool was_turned_away;
};

struct served_call {
    struct patron *patron;
    struct msg_call message;
    struct slice body;
    size_t weight;
    uint64_t turn;   /* Lower ones go first. */
    uint64_t flight; /* A read waits until this one is applied. */
    uint64_t round;  /* Its answer waits for this check of the claim. */
    enum error_code code;
    byte_vector answer;
    char names[];
};

typedef VECTOR(struct served_call *) served_calls;

struct decision {
    struct errand errand;
    const struct object_table *table;

    struct overlay *overlay;
    size_t memory; /* For the keys that the overlay keeps. */
    uint64_t flight, applied;
    served_calls calls;
    size_t decided; /* How many of them it got to. */
    struct batch_builder batch;
    /* Of the name at hand: */
    char topic[NAME_BYTES_MAX + 1]; /* Of its notes. */
    struct key key;
    const struct msg_call *latest; /* The command whose sequence has yet to be noted. */
    writes notes, effects;
};

/* One decision's changes on their way into the log, and the calls whose answers rest on them. */
struct flight {
    uint64_t number;
    struct slice batch;
    served_calls calls;
};

/* An owner's right to change its partition. */
struct tenure {
    enum { TENURE_NONE, TENURE_TAKING, TENURE_CATCHING_UP, TENURE_SERVING, TENURE_LOST } state;
    struct question take;
    struct partition_claim claim;
    struct producer producer;
    served_calls commands; /* By turn. */
    struct decision decision;
    uint64_t decided_at;
    uint64_t full_since; /* Or 0. */
    VECTOR(struct flight) flights;
    uint64_t sent; /* The last flight's number. */
};

/* What is to be applied, in the log's order. */
struct workload {
    section_vector sections;
    size_t bytes;
    uint64_t position, flight; /* That it brings the partition to. */
    uint64_t level_at;         /* When the log ended there, if it did. */
    byte_vector dead;          /* Sized keys to remove. */
    byte_vector coverage;      /* To save with it, or empty. */
};

struct applier {
    struct errand errand;
    struct workload next, current;
    uint32_t table;
    uint64_t due_at;
};

struct feed {
    struct reader reader;
    bool is_reading;
    struct checkpoint_facts checkpoint; /* That it is restoring, if the id is not 0. */
    uint64_t records;                   /* Of that, so far. */
    uint64_t position;                  /* That the next read starts at. */
    uint64_t tail_at, began_at, retry_at;
};

struct read_job {
    struct errand errand;
    const struct object_table *table;
    uint64_t position;
    served_calls calls;
    size_t done; /* How many of them it got to. */
};

enum { READ_JOBS = 3, SAMPLES = 64 };

struct survey {
    struct errand errand;
    uint64_t measured_as_of, windows_skipped;
    uint64_t bytes, found_bytes;
    uint64_t growth;          /* Bytes applied since `bytes` was measured. */
    uint64_t growth_measured; /* The part of that which the job sees. */
    char middle[NAME_BYTES_MAX + 1], found_middle[NAME_BYTES_MAX + 1];

    uint64_t calls, window_at, load, busy_at, busy_windows;
    VECTOR(char *) samples;
    char busy_middle[NAME_BYTES_MAX + 1];
};

struct sweep {
    struct errand errand;
    bool has_more;
    struct key next;
    writes chunk;
    uint64_t began_at, due_at;
    uint64_t as_of; /* The trims' count of changes when the last pass began. */
};

struct partition {
    struct partition_server *server;
    const struct object_table *table;
    struct partition_facts facts;
    struct key_range keys;
    struct name_range names; /* In `keys`. */
    uint64_t life;           /* Tells it from another with the same id. */
    uint64_t role_since, dismissed_at;
    bool is_started;

    /* What the store has: every change below this position (0 during a restore), and this flight.
     */
    uint64_t position, applied;
    uint64_t level_at;      /* When the log last ended where the store now does, or 0. */
    uint64_t bytes_applied; /* Since it last had a new checkpoint. */

    struct feed feed;
    struct applier applier;
    struct tenure tenure;
    served_calls reads; /* By turn. */
    struct read_job read_jobs[READ_JOBS];
    served_calls unchecked; /* Answered, if the claim still stands. */
    struct survey survey;
    struct sweep sweep;
};

struct checkpointer {
    enum { CHECKPOINT_NONE, CHECKPOINT_BEGINNING, CHECKPOINT_WRITING, CHECKPOINT_ENDING } step;
    struct question question;
    uint64_t partition, source; /* Its id, and its life. */
    struct key_range keys;
    struct checkpoint_facts facts;
    struct producer producer;
    struct errand errand;
    struct key next;
    writes chunk;
    bool has_more;
    uint64_t due_at;
};

typedef VECTOR(struct key_range) key_ranges;

/* Opens the store, and writes to it what is not any one partition's. */
struct steward {
    struct errand errand, flusher;
    struct kv *opened;
    key_ranges to_clear, clearing, cleared, reclaiming; /* Each goes through these in turn. */
    byte_vector coverage;
    uint64_t due_at, flushed_at;
    bool must_save; /* Before anything more is applied. */
    bool has_moved, has_unflushed, looks_for_strays;
    bool had_room, tells_room; /* What the store was last told, and whether the job is to do so. */
};

struct partition_server {
    struct host *host;
    struct network *network;
    struct partition_options options;
    const struct object_table *const *tables;
    const struct trims *trims;
    struct control control;

    struct kv *kv;
    bool is_broken; /* The store is to be closed once no errand is out. */
    bool has_room;
    size_t errands;
    struct coverage coverage;
    struct steward steward;
    VECTOR(struct partition *) partitions, dropped;
    uint64_t layout_version, lives;

    /* A round asks the leader for the tail. Its answer comes behind the newest map. */
    struct question check;
    uint64_t rounds_begun, rounds_done, rounds_wanted;
    uint64_t asked_at, check_at;
    struct msg_answer tail;
    uint64_t tail_at; /* When that was asked for, or 0. */

    size_t feeds, unapplied; /* How many are reading, and the bytes that appliers have. */
    uint64_t feed_refused_at;
    size_t weight, busy_patrons;
    uint64_t turn;
    struct checkpointer checkpointer;
    VECTOR(struct partition_report) reports;
    string_vector split_points;
};

/* server.c */
void errand_start(struct errand *errand, struct partition_server *server, enum lane lane,
                  bool (*run)(struct errand *errand, struct kv *kv, struct error *error));
/* True, once, when it has ended well. Failure drops every partition at the next advance. */
bool errand_collect(struct errand *errand);
struct partition *server_partition(const struct partition_server *server, uint64_t id);
void server_follow_map(struct partition_server *server);
/* A check that begins after this moment. */
static inline uint64_t server_next_round(const struct partition_server *server)
{
    return server->rounds_begun + 1;
}

static inline size_t server_memory(const struct partition_server *server, enum memory_use use)
{
    return server->options.memory / 16 * use;
}

static inline bool server_is_full(const struct partition_server *server)
{
    return layout_node(server->network->layout, server->network->self)->health == HEALTH_FULL;
}

/* steward.c */
void steward_advance(struct partition_server *server);
/* Empties a range of the store, ahead of any job that is started later. */
void steward_clear(struct partition_server *server, const struct key_range *range, uint64_t covers);

void steward_free(struct partition_server *server);

/* partition.c */
struct partition *partition_create(struct partition_server *server,
                                   const struct partition_facts *facts);
void partition_advance(struct partition *partition);
void partition_note_coverage(const struct partition *partition);
void partition_drop(struct partition *partition);
/* Has it dropped at the next advance, and another made in its place. */
void partition_start_over(struct partition *partition);
/* These are for one that has been dropped. It can be freed once no job has it. */
bool partition_is_busy(struct partition *partition);
void partition_free(struct partition *partition);

static inline bool partition_is_ours(const struct partition *partition)
{
    return partition->facts.owner == partition->server->network->self;
}

static inline bool partition_is_derived(const struct partition *partition)
{
    return table_facts[partition->facts.table].is_derived;
}

/* It is this server's to change, under a claim. */
static inline bool partition_is_ours_to_write(const struct partition *partition)
{
    return partition_is_ours(partition) && !partition_is_derived(partition);
}

static inline bool partition_is_serving(const struct partition *partition)
{
    return partition->is_started &&
           (partition_is_derived(partition) || partition->tenure.state == TENURE_SERVING);
}

/* patrons.c. These end a call, one with its answer and one by hanging up. */
void call_answer(struct served_call *call);
void calls_hang_up(served_calls *calls);
/* Makes this its answer. */
void call_refuse(struct served_call *call, const struct error *error);
/* Adds a call that has left its queue to `taken`, or ends it if nobody waits for it any more. */
void call_take_turn(struct served_call *call, served_calls *taken);
/* False while its client has much to read. */
bool call_can_be_answered(const struct served_call *call);
/* Answers a call whose job is done, as soon as its check has been made. */
void call_conclude(struct partition *partition, struct served_call *call);
void calls_conclude_checked(struct partition *partition);

/* feed.c: restores the partition, and follows the log unless it is being served. */
void feed_start(struct partition *partition);
void feed_advance(struct partition *partition);
void feed_stop(struct partition *partition);

/* applier.c */
void applier_add(struct partition *partition, struct placed_section placed);
void applier_collect(struct partition *partition);
void applier_advance(struct partition *partition);
void applier_free(struct partition *partition);

/* tenure.c */
void tenure_advance(struct partition *partition);
void tenure_end(struct partition *partition);
void tenure_free(struct tenure *tenure);

/* decision.c */
bool decision_run(struct errand *errand, struct kv *kv, struct error *error);

/* reads.c */
void request_begin(struct table_call *request, struct store_view *view, struct served_call *call);
void reads_advance(struct partition *partition);

/* survey.c: a partition's size and load, and where to cut it. */
void survey_note_call(struct partition *partition, const char *name);
void survey_partition(struct partition *partition);
void survey_report(struct partition_server *server);
void survey_free(struct survey *survey);

/* sweep.c */
void sweep_advance(struct partition *partition);

/* checkpoint.c */
void checkpointer_advance(struct partition_server *server);
void checkpointer_free(struct checkpointer *checkpointer);
