/* The simulated world: one clock, one source of randomness, and a queue of what happens next.
 * Nothing else decides anything, so a seed replays exactly. */
#pragma once

#include "base/memory.h"
#include "wire/network.h"

/* Things that a run should meet. A set of seeds in which one never happens has tested too little.
 */
#define MILESTONES(X)                                                                              \
    X(STORED)                                                                                      \
    X(REFUSED)                                                                                     \
    X(UNKNOWN)                                                                                     \
    X(RECORD_READ)                                                                                 \
    X(GAP_READ)                                                                                    \
    X(TRIMMED_READ)                                                                                \
    X(POSITION_READ)                                                                               \
    X(TRIM)                                                                                        \
    X(CRASH)                                                                                       \
    X(POWER_CUT)                                                                                   \
    X(BLACKOUT)                                                                                    \
    X(STOP_IN_JOB)                                                                                 \
    X(INDEX_LOST)                                                                                  \
    X(RESET)                                                                                       \
    X(BLACK_HOLE)                                                                                  \
    X(STALL)                                                                                       \
    X(CUT_OFF)                                                                                     \
    X(SNAPSHOT_SENT)                                                                               \
    X(RESOLVED)                                                                                    \
    X(RELAYED)                                                                                     \
    X(FETCHED)                                                                                     \
    X(FILE_RELEASED)

#define MILESTONE_ENUMERATOR(name) SAW_##name,
enum milestone { MILESTONES(MILESTONE_ENUMERATOR) MILESTONE_COUNT };

struct event {
    uint64_t at, order;
    void (*happen)(void *subject, uint64_t detail);
    void *subject;
    uint64_t detail;
};

struct wire;

/* A node or a client. */
struct actor {
    struct world *world;
    struct network *network; /* NULL while it is down. */
    struct transport transport;
    bool has_power;         /* Without it, nothing even refuses a connection. */
    uint64_t cut_off_until; /* All between it and other nodes is held up. Clients still reach it. */
    int64_t clock_skew;
    uint64_t timer_at;
};

struct world {
    uint64_t now;
    struct random random;
    bool traces;
    VECTOR(struct event) events; /* A binary heap. */
    uint64_t event_count;
    uint32_t digest; /* Of every byte that crossed the network, and when. */
    uint64_t milestones[MILESTONE_COUNT];

    struct layout layout;
    VECTOR(struct actor *) listeners; /* By node. A node's address is its number. */
    VECTOR(struct wire *) wires;
    uint64_t latency;
    size_t socket_bytes;
};

void world_schedule(struct world *world, uint64_t delay,
                    void (*happen)(void *subject, uint64_t detail), void *subject, uint64_t detail);
void world_run_for(struct world *world, uint64_t duration);

static inline uint64_t world_below(struct world *world, uint64_t bound)
{
    return random_below(&world->random, bound);
}

static inline bool world_one_in(struct world *world, uint64_t odds)
{
    return world_below(world, odds) == 0;
}

/* Mostly short, and now and then many times `typical`. */
uint64_t world_delay(struct world *world, uint64_t typical);

__attribute__((format(printf, 2, 3))) void world_trace(struct world *world, const char *format,
                                                       ...);

/* Says which promise was broken, and aborts. */
__attribute__((noreturn, format(printf, 2, 3))) void world_fail(struct world *world,
                                                                const char *format, ...);
#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : world_fail(world, __VA_ARGS__))

/* Gives it a fresh network, whose roles the caller then sets up. */
void actor_boot(struct actor *actor, struct world *world, struct network *network, uint32_t self);

/* Brackets an event, as in runtime/process.h. */
void actor_enter(struct actor *actor);
void actor_leave(struct actor *actor);
