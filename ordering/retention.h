/* The topics' retention rules, and the timeline that turns an age into a position. */
#pragma once

#include "wire/message.h"

struct rule {
    char *topic;
    struct limits limits;
};

/* All zero when empty. */
struct retention {
    VECTOR(struct rule) rules;         /* By topic. */
    VECTOR(struct time_mark) timeline; /* Sparser with age, so that years take a few KiB. */
};

/* All zero for a topic that has no rule. */
struct limits retention_of(const struct retention *retention, const char *topic);
void retention_set(struct retention *retention, const char *topic, struct limits limits);
void retention_clear_rules(struct retention *retention);

/* Call after each cut. */
void timeline_note(struct retention *retention, struct time_mark mark);

/* No record below the result is newer than this time. Some that are beyond it may be older, by up
 * to a thirty-second of their age. */
uint64_t timeline_position(const struct retention *retention, int64_t time);

void retention_free(struct retention *retention);
