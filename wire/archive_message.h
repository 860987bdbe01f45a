/* The part of wire/message.h that is about extents, snapshots and retention. */
#pragma once

enum { DATA_PIECES_MAX = 12, PARITY_PIECES_MAX = 6, PIECES_MAX = 16 };

/* Positions. The end is the first that is left out. */
struct range {
    uint64_t first, end;
};

/* The first `groups` parities are each the XOR of an equal share of the data fragments. */
struct code {
    uint8_t data, parity, groups, unused;
};

/* The records of a range of positions, of every topic. */
struct extent_facts {
    uint64_t id; /* The task that gave it its code. 0, with no pieces, if no record is left. */
    uint64_t version;
    struct range range;
    uint64_t purged_as_of;   /* It holds nothing that was dropped up to this slot. */
    uint64_t records, bytes; /* Before compression. */
    int64_t newest;
    uint64_t size;
    uint64_t salt;                    /* Of its blocks' checksums: the task that packed it. */
    uint32_t strips_size, pages_size; /* Of the two tables that end it. */
    uint32_t topics_bytes;            /* Of its table of topics, before compression. */
    uint32_t digest;
    struct code code;
    uint16_t damaged;   /* A bit for each piece. */
    uint16_t is_sparse; /* Dead enough to be rewritten. */
    uint16_t holders[PIECES_MAX];
    uint32_t digests[PIECES_MAX];
};

enum task_kind {
    TASK_ARCHIVE, /* Makes an extent from the hot log. It may stop short of the range's end. */
    TASK_REWRITE, /* Makes one from what is left in several. */
    TASK_CODE,    /* Gives an extent another code. */
    TASK_REPAIR,  /* Rebuilds one piece, in place or on another node. */
    TASK_KINDS,
};

/* One node's sole right to replace a range of the directory, and the room for the result. */
struct task {
    uint64_t id;     /* Its slot. */
    uint64_t extent; /* The id that its pieces are filed under. */
    struct range range;
    struct code code;
    uint16_t worker;
    uint8_t kind, piece;
    uint16_t holders[PIECES_MAX];
};

struct drop_facts {
    struct range range;
    uint64_t version;
};

/* Zero means no limit. */
struct limits {
    uint64_t age, bytes;
    uint64_t dropped_at; /* The slot of the topic's last drop. */
};
#define LIMIT_UNCHANGED UINT64_MAX

/* No record below `end` is newer than `time`. */
struct time_mark {
    int64_t time;
    uint64_t end;
};

struct archive_facts {
    uint64_t version;          /* The slot of the last change to any part of an Archive message. */
    uint64_t settings_version; /* And to snapshots or retention rules. */
    uint64_t end;              /* Every record below this is in an extent, or deleted. */
    uint64_t wanted;           /* Someone has asked for `end` to reach this. */
    uint64_t records_ever;
    uint64_t dropped_to;           /* Where the highest drop of users' records ends. */
    int64_t ticked_at;             /* The time that retention last acted on, or 0 if it has none. */
    uint32_t setbacks[TASK_KINDS]; /* Tasks abandoned since the last of their kind was done. */
};

struct archive_summary {
    uint64_t extents, bytes, disk_bytes, uncoded, degraded;
    uint64_t wanted_uncoded; /* Of those that begin below `wanted`. */
};

struct topic_tally {
    struct range range;
    uint64_t records, bytes;
    int64_t oldest, newest;
};

/* What a reader that only counts is given for a section, or for a topic's share of an extent. */
struct counted {
    struct topic_tally tally;
    uint32_t is_archived, is_share;
};

/* Which records a reader sees. */
enum view {
    VIEW_LIVE,
    VIEW_SNAPSHOT, /* Trimmed ones too, for as long as a snapshot has the whole range. */
    VIEW_KEPT,     /* All that anyone can still read, whatever has been trimmed around them. */
};

struct msg_assign {
    SPAN(struct task) task; /* One. */
};

/* Without an extent, it abandons the task. */
struct msg_task_end {
    uint64_t task;
    SPAN(struct extent_facts) extent;
    const char *trouble;
};

enum finding {
    FOUND_DAMAGE, /* In the sender's piece. */
    FOUND_DEAD,
    FOUND_SPARSE,
    FOUND_CLEAN, /* No drop up to the slot `as_of` touches it. */
};

struct msg_survey {
    uint64_t extent, position;
    uint32_t finding, node;
    uint64_t as_of;
};

/* With the fields that each uses beside the topic. */
enum topic_action {
    TOPIC_RETAIN,   /* age, bytes */
    TOPIC_DELETE,   /* Or the snapshot. */
    TOPIC_SNAPSHOT, /* sources. The topic is the new name. */
    TOPIC_DROP,     /* ranges */
    TOPIC_SHRINK,   /* A trim to `before`, if the limit is `bytes` and no drop is after `as_of`. */
    TOPIC_ARCHIVE,  /* No topic: it is for the whole log. */
};

struct msg_topic {
    uint64_t request;
    uint32_t action;
    const char *topic;
    uint64_t age, bytes, before, as_of;
    string_span sources;
    SPAN(struct range) ranges;
};

/* Trims what has expired by this time. */
struct msg_tick {
    int64_t time;
};

enum archive_part { WITH_SUMMARY = 1, WITH_EXTENTS = 2, WITH_SETTINGS = 4, WITH_TIMELINE = 8 };

struct msg_inquire {
    uint32_t parts;
};

/* Extents and drops are those that have changed since some version. The names are the reason for
 * the last setback, each drop's topic, each pointer's snapshot and topic, and each rule's topic. */
struct msg_archive {
    uint64_t tail, version, trimmed; /* The catalogue's. */
    uint32_t parts;
    SPAN(struct archive_facts) facts; /* One. */
    SPAN(struct archive_summary) summary;
    SPAN(struct extent_facts) extents;
    SPAN(struct task) tasks;
    SPAN(struct drop_facts) drops;
    SPAN(struct range) pointers;
    SPAN(struct limits) rules;
    SPAN(struct time_mark) timeline;
    string_span names;
};

/* Pages follow it, and then a PieceEnd. The holder answers that once the piece is durable. */
struct msg_upload {
    uint64_t task;
    uint32_t piece;
};

/* The body holds them. */
struct msg_pages {
    uint64_t request;
};

struct msg_piece_end {
    uint32_t digest;
};

/* In whole pages. */
struct msg_read_piece {
    uint64_t request, extent;
    uint32_t piece;
    uint64_t length; /* Of the whole piece. */
    uint64_t offset, size;
    bool is_hasty; /* Do not verify the pages, as the blocks in them will be. */
};
