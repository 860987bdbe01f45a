/* All that a server role knows of the world. runtime/process.c provides the real one, and the
 * simulator another.
 *
 * Roles are single-threaded state machines. Their events are messages, finished jobs and the
 * clock; their effects are messages, jobs and deadlines. Blocking work goes into a job. */
#pragma once

#include "runtime/disk.h"
#include "runtime/kv.h"
#include "wire/network.h"

/* Lanes run side by side. Within one, jobs run in order, except that reads and computing may
 * overlap. */
enum lane {
    LANE_PAXOS,
    LANE_STORAGE,
    LANE_READS,
    LANE_UPKEEP,
    LANE_EXTENTS,
    LANE_COMPUTE,
    LANE_TABLE_WRITES,
    LANE_TABLE_READS,
    LANE_COUNT
};

struct host;

/* Its submitter owns it, and leaves it alone until `done`. A stopping host calls neither. */
struct job {
    /* On another thread: touches only the job, the disk and the index. Returning false, with
     * `error` set, stops the node, because a failed write leaves the disk's state unknown. */
    bool (*run)(struct job *job, struct host *host, struct error *error);
    /* An event for the role. */
    void (*done)(struct job *job);
};

struct host {
    struct network network;
    struct disk *disk;
    struct kv *index; /* Only with the storage role. */
    struct chore *dropped_chores;
    void (*submit)(struct host *host, enum lane lane, struct job *job);
    /* For a job. Opens or creates the store of the node's partitions. NULL on failure. */
    struct kv *(*open_tables)(struct host *host, size_t memory, struct error *error);
    /* The node is no longer a member: stop it for good. */
    void (*retire)(struct host *host);

    /* One line for the operator. */
    __attribute__((format(printf, 2, 3))) void (*note)(struct host *host, const char *format, ...);
};
