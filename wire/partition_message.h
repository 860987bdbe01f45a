/* The part of wire/message.h that is about the partition layer. */
#pragma once

enum table_id { TABLE_EVENTS, TABLE_TAGS, TABLE_COUNT };

/* A RangePartition. Any of its three nodes may be NO_NODE. */
struct partition_facts {
    uint64_t id;         /* A split or a merge gives new ones. */
    uint64_t version;    /* The slot that gave it its owner. */
    uint64_t checkpoint; /* The id of the one to start from, or 0. */
    uint32_t table;
    uint32_t owner, standby;
    uint32_t target; /* Is catching up, and will then be the owner. */
};

struct checkpoint_facts {
    uint64_t id;        /* Its slot, which is also the epoch of its writer's claim. */
    struct range range; /* Where its records lie. The end is 0 while it is being written. */
    uint64_t records;
    uint64_t position; /* It has every change below this, and perhaps some beyond. */
    uint64_t bytes;    /* The partition's size at the time. */
    uint64_t writer;
};

/* With the fields that each uses. */
enum partition_action {
    /* Asked for by anyone. The name is any in the partition. */
    PARTITION_CREATE, /* table */
    PARTITION_SPLIT,  /* table, and the name that the upper half is to start at */
    PARTITION_MERGE,  /* table, name: with the partition below */
    PARTITION_MOVE,   /* table, name, target */
    /* Asked for by partition servers. */
    PARTITION_TAKE,             /* id, version, owner */
    PARTITION_BEGIN_CHECKPOINT, /* owner, who is to write it */
    PARTITION_END_CHECKPOINT,   /* checkpoint, and the partition's id or 0 to abandon it */
    /* Decided by the Partition Manager. */
    PARTITION_ASSIGN,             /* id, version, old_target, owner, standby, target */
    PARTITION_DISCARD_CHECKPOINT, /* id */
};

struct msg_partition {
    uint64_t request;
    uint32_t action, table;
    const char *name;
    uint64_t id, version;
    uint32_t owner, standby, target;
    SPAN(struct checkpoint_facts) checkpoint;
    uint32_t old_target;
};

/* How one server's copy of a partition is. Times are in nanoseconds. */
struct partition_report {
    uint64_t id, version;
    uint64_t age;      /* Of the server's part in it. */
    uint64_t lag;      /* Since it was last level with the log, or NEVER. */
    uint64_t idle_for; /* Since it last had much to do. */
    uint64_t load;     /* Calls a second. */
    uint64_t bytes;
    uint64_t position; /* It has every change below this. */
};

enum call_kind {
    CALL_READ,
    CALL_COMMAND,
    CALL_REPORT, /* To any server, for its struct partition_report of each partition. */
};

/* The body is the table's business. A client numbers its calls, and has one at a time in each of
 * its slots, so a table need only remember the last command of each slot to spot a repeat. */
struct msg_call {
    uint64_t client, sequence;
    uint32_t slot, kind, table;
    bool is_resent;
    const char *name;
    const char *key; /* For idempotency, or empty. */
    uint64_t digest; /* Of what the key stands for. */
};

/* The body is the answer or, with a code, the reason. */
struct msg_reply {
    uint64_t sequence;
    uint32_t slot, code;
};
