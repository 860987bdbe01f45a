/* Knows what every client asked for and was told, and checks the promises against that.
 * It sees only what users could see, and the disks. */
#pragma once

#include "client/cutlog.h"
#include "tests/sim/cluster.h"

enum {
    TOPIC_COUNT = 3,
    ALL_TOPICS = TOPIC_COUNT,
    RECORDS_IN_AN_APPEND_MAX = 4,
    RECORD_SIZE_MAX = 3000
};

extern const char *const topic_names[TOPIC_COUNT + 1]; /* The last is NULL. */
extern const char *const marked_tag[1];

struct append {
    struct oracle *oracle;
    uint64_t number;
    uint32_t producer, count;
    uint64_t after;    /* The highest position acknowledged before it began. */
    uint64_t epoch;    /* Of the claim that it was made under, or 0. */
    uint64_t position; /* 0 until someone has seen it. */
    int64_t time;      /* 0 until someone has read it. */
    bool is_settled;
    cutlog_status outcome;
};

/* Positions that a reader went past without being given a record. */
struct skip {
    uint64_t from, end;
    cutlog_query query;
    bool was_told; /* That they were trimmed. */
};

/* For each topic, and the whole log, the position below which it is trimmed. */
struct trim_points {
    uint64_t before[TOPIC_COUNT + 1];
    size_t drops; /* How many of the oracle's have been made. */
};

struct topic_range {
    size_t topic;
    struct range range;
};

/* A takeover of the one claim. */
struct takeover {
    uint64_t expected, epoch, tail;
};

struct consumer_history {
    uint64_t epoch;              /* The highest of any member that has joined. */
    uint64_t committed, reached; /* The highest commit that was confirmed, and that was sent. */
};

struct oracle {
    struct world *world;
    const struct cluster *cluster;
    VECTOR(struct append *) appends;
    VECTOR(struct append *) log; /* By position. NULL where nobody has seen it. */
    VECTOR(struct skip) skips;
    uint64_t acknowledged, unsettled;
    struct trim_points requested, confirmed;
    VECTOR(struct topic_range) drops;            /* The last may yet be refused. */
    struct limits limits[TOPIC_COUNT];           /* The one rule that each has ever had. */
    uint64_t version, archive_version, archived; /* Of the newest catalogue. */
    VECTOR(struct takeover) tenures;
    struct consumer_history consumer;
    bool has_tags; /* In few runs, as they bring the tag index to life, which is slow. */
    bool appends_may_fail, disks_may_fill, clocks_are_checked;
};

struct append *oracle_begin_append(struct oracle *oracle, uint32_t producer, uint32_t count);

/* A record's topic, tags and bytes follow from its append's number and its index in that. */
cutlog_record oracle_record(const struct append *append, uint32_t index,
                            uint8_t data[RECORD_SIZE_MAX]);

/* A cutlog_done, whose context is the append. */
void oracle_on_outcome(void *context, cutlog_status status, uint64_t position);

/* `known` are the trims that were confirmed before the reader began. */
void oracle_on_record(struct oracle *oracle, const cutlog_record *record, const cutlog_query *query,
                      const struct trim_points *known);
void oracle_on_skip(struct oracle *oracle, struct skip skip);
void oracle_on_takeover(struct oracle *oracle, struct takeover tenure);

uint64_t trim_point_for(const struct trim_points *points, size_t topic);

/* Call after the whole log has been read, up to this tail. */
void oracle_check_history(struct oracle *oracle, uint64_t tail);
void oracle_free(struct oracle *oracle);
