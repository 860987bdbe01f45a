/* The simulated world: one clock, one source of randomness, and a queue of what happens next.
 * Nothing else decides anything, so a seed replays exactly. */
#pragma once

#include "base/memory.h"
#include "tests/sim/milestones.h"
#include "wire/network.h"

#define WALL_AT_START (1900000000 * (int64_t)SECOND)
enum { ACTORS_MAX = 40 };

struct happening {
    uint64_t at, order;
    void (*happen)(void *subject, uint64_t detail);
    void *subject;
    uint64_t detail;
};

struct node;
struct wire;

/* A node or a client. */
struct actor {
    struct world *world;
    struct network *network; /* NULL while it is down. */
    struct transport transport;
    bool has_power; /* Without it, nothing even refuses a connection. */
    bool is_client;
    size_t number;
    struct layout layout;
    uint64_t paused_until;
    uint64_t promised;  /* The highest ballot that it has been seen to promise. */
    uint64_t last_task; /* Whose end it has been seen to report. */
    int64_t clock_skew;
    uint64_t timer_at;
};

struct world {
    uint64_t now;
    struct random random;
    bool traces;
    VECTOR(struct happening) events; /* A binary heap. */
    uint64_t event_count;
    uint32_t digest; /* Of every byte that crossed the network, and when. */
    uint64_t milestones[MILESTONE_COUNT];

    void (*inspect)(void *inspector, const struct node *node);
    void *inspector;

    struct layout genesis; /* What a new client knows. */
    VECTOR(struct actor *) actors;
    VECTOR(struct actor *) listeners;               /* By address. */
    uint64_t blocked_until[ACTORS_MAX][ACTORS_MAX]; /* From one actor to another. */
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

void world_free(struct world *world);

void actor_init(struct actor *actor, struct world *world);
/* Gives it a fresh network, on its own layout, whose roles the caller then sets up. */
void actor_boot(struct actor *actor, struct network *network, uint32_t self);
/* Both of those, for a client. */
void actor_boot_client(struct actor *actor, struct world *world, struct network *network,
                       void (*advance)(void *owner), void *owner);
void actor_shut_down(struct actor *actor);

/* As by SIGSTOP: its events wait, and nobody is told. */
void actor_pause(struct actor *actor, uint64_t duration);
/* True if it is paused, in which case the event has been put off. */
bool actor_defers(struct actor *actor, void (*happen)(void *subject, uint64_t detail),
                  void *subject, uint64_t detail);

/* Brackets an event, as in runtime/process.h. */
void actor_enter(struct actor *actor);
void actor_leave(struct actor *actor);
