/* The load that both event stores get. workload.c chooses, times and checks every call. */
#pragma once

#include "bench/driver.h"
#include "bench/events/sample.h"

/* What has been acknowledged for an aggregate. */
struct known {
    uint64_t version, number; /* Of its last event. The number is 0 if the store has none. */
    uint64_t checksums;       /* The sum over its events. */
};

/* What a read has given so far. */
struct tally {
    uint64_t events, checksums, last;
};

/* One writer or reader. It has one call in flight. */
struct caller {
    uint64_t id, sent_at;
    struct random draws;
    struct known *known;
    struct sample sample; /* A load has only the stream. */
    void *connection;
};

/* These choose the caller's next call, or return false when the time is up. */
bool begin_append(struct caller *caller);
bool begin_load(struct caller *caller);

void end_append(struct caller *caller, uint64_t number);
void end_load(struct caller *caller, const struct tally *tally);

/* `order` is a version or a position, and must rise. */
void count_event(struct tally *tally, uint64_t order, const void *data, size_t size);

/* Each store's driver defines the rest. `way` is one of the ways that it lists. */

void store_connect(const char *way, struct caller *callers, size_t count);
void store_disconnect(struct caller *callers, size_t count);

/* Stores the caller's sample as the next event, with no condition, at the latest when it ends. */
void store_fill(const struct caller *caller, uint64_t number);
void store_end_fill(const struct caller *caller, uint64_t head);

/* These return once no caller has more to do. */
void store_append(struct caller *callers, size_t count);
void store_load(struct caller *callers, size_t count);

/* Tries the caller's append once. */
bool store_refuses(struct caller *caller);

void store_replay(struct caller *caller, struct tally *tally);
