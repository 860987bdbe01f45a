/* Asks nodes who they are: to find a cluster, and to see how it is. These calls block. */
#pragma once

#include "base/error.h"
#include "wire/layout.h"

/* Fills an empty layout from the first node in the URL to answer. `leader` is its guess. */
bool census_find_cluster(const char *url, struct layout *layout, uint32_t *leader,
                         struct error *error);

struct census_answer {
    bool up;
    uint32_t leader, pid;
    char *directory; /* To be freed. */
};

/* `answers` has room for each node of the layout. */
void census_ask_all(const struct layout *layout, struct census_answer *answers);
