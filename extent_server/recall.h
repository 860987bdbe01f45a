/* Reads a subscription's records from the extents, a chapter at a time and a few ahead. */
#pragma once

#include "extent_server/load.h"

/* A subscription, as in struct msg_subscribe. */
struct query {
    struct range range; /* Its start moves on with each delivery. */
    int64_t since;
    char *topic;
    u64_vector positions;
    enum view view;
    uint64_t grain;
    bool stays;
    char *low, *high; /* NULL unless the topic is a family. */
};

bool query_wants(const struct query *query, const char *topic, bool has_tags);

/* From the first to the last position that it asks for in the range. Empty if there is none. */
struct range query_within(const struct query *query, struct range range);

/* All that the extents have for the query in a range. */
struct passage {
    struct range range;
    uint64_t extent;
    struct load *load;   /* If not NULL, it has the sections, or an error. */
    struct slice shares; /* In place of those: the table of topics. No entry is partly wanted. */
    uint32_t elsewhere;  /* Unless it is NO_NODE, the reader should go on at this node. */
    size_t weight;
};

struct recall;

/* It borrows the query. */
struct recall *recall_start(struct extent_server *server, const struct query *query);

/* The next passage, if it is ready. Pass it before asking again. */
const struct passage *recall_next(struct recall *recall, bool may_read_more);
void recall_pass(struct recall *recall);

/* The memory that its passages take, or soon will. */
size_t recall_weight(const struct recall *recall);

/* Takes NULL, and clears the pointer. */
void recall_free(struct recall **recall);
