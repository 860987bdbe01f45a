#pragma once

#include "client/client.h"
#include "client/reader.h"

struct cutlog_subscription {
    cutlog *log;
    struct socket_loop loop;
    struct reader reader;
    VECTOR(char *) names; /* Copies of the query's. */
    const char *tags[TAGS_MAX];
    bool is_settled; /* The reader has not changed since its network was last settled. */
    uint64_t waited; /* Inside cutlog_next, since the position last moved. */
};

/* Copies the plan's query, but borrows its positions. */
cutlog_subscription *subscription_start(cutlog *log, struct reader_plan plan);

/* Frees one that has been unsubscribed. Takes NULL. */
void subscription_destroy(cutlog_subscription *subscription);
