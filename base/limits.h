/* The limits that users can meet. Each module names its own queue bounds. */
#pragma once

#include <stddef.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "cutlog's formats are little-endian structs"
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define RECORD_BYTES_MAX (4 * MIB)
#define APPEND_BYTES_MAX (16 * MIB) /* The records' data. */
#define BATCH_BYTES_MAX (24 * MIB)  /* The same with names, tags and framing. */
#define CALL_BYTES_MAX (17 * MIB)   /* An append of events, with all that goes with it. */
#define FRAME_BYTES_MAX (42 * MIB)
#define REGISTRY_BYTES_MAX (8 * MIB) /* All claims, holds and consumers. */

#define TRIMS_BYTES_MAX (6 * MIB)
#define DROPS_BYTES_MAX (4 * MIB)
#define EXTENT_BYTES_MIN (64 * KIB)
#define EXTENT_BYTES_MAX (16384 * MIB)
#define PARTITION_MEMORY_MIN (16 * MIB)
#define SPLIT_BYTES_MIN MIB
#define TUNED_BYTES_MAX (64 * MIB * MIB)

enum {
    NAME_BYTES_MAX = 255,
    TAGS_MAX = 32,
    COPIES_MAX = 7,
    VOTERS_MAX = 7,
    NODES_MAX = 65535,
    TRIMMED_TOPICS_MAX = 100000,
    RULES_MAX = 10000,
    POINTERS_MAX = 4096, /* In all snapshots. */
    SNAPSHOT_SOURCES_MAX = 64,
    DROP_RANGES_MAX = 4096,
    EXTENTS_MAX = 65536,
    READ_POSITIONS_MAX = 65536,
    CLAIM_CHANGES_MAX = 64,
    CLAIM_TOPICS_MAX = 64,
    CONNECTIONS_MAX = 8192,
    PARTITIONS_MAX = 256,
    APPEND_EVENTS_MAX = 10000,
    APPEND_TAGS_MAX = 40000, /* Of all its events. */
    CONDITION_EVENTS_MAX = 1000000,
    QUERY_NAMES_MAX = 20000,
    CALL_SLOTS = 4096, /* How many calls a client may have at the partition servers. */
};
