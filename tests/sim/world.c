#include "tests/sim/world.h"

#include <stdarg.h>
#include <stdio.h>

#include "tests/sim/wires.h"

static bool is_earlier(const struct happening *a, const struct happening *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void world_schedule(struct world *world, uint64_t delay,
                    void (*happen)(void *subject, uint64_t detail), void *subject, uint64_t detail)
{
    struct happening event = {world->now + delay, world->event_count++, happen, subject, detail};
    vector_push(&world->events, event);
    struct happening *heap = world->events.items;
    size_t at = world->events.count - 1;
    for (; at > 0 && is_earlier(&event, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = event;
}

static struct happening take_earliest(struct world *world)
{
    struct happening *heap = world->events.items;
    size_t count = --world->events.count, at = 0;
    struct happening earliest = heap[0], last = heap[count];
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return earliest;
}

void world_run_for(struct world *world, uint64_t duration)
{
    uint64_t end = world->now + duration;
    while (world->events.count > 0 && world->events.items[0].at <= end) {
        struct happening event = take_earliest(world);
        world->now = event.at;
        event.happen(event.subject, event.detail);
    }
    world->now = end;
}

uint64_t world_delay(struct world *world, uint64_t typical)
{
    return 1 + world_below(world, world_one_in(world, 50) ? 50 * typical : 2 * typical);
}

static void print_line(const struct world *world, const char *format, va_list arguments)
{
    fprintf(stderr, "%10.6f  ", (double)world->now / SECOND);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void world_trace(struct world *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (world->traces)
        print_line(world, format, arguments);
    va_end(arguments);
}

void world_fail(struct world *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(world, format, arguments);
    va_end(arguments);
    abort();
}

void world_free(struct world *world)
{
    vector_each (actor, &world->actors)
        layout_free(&(*actor)->layout);
    layout_free(&world->genesis);
    vector_free(&world->actors);
    vector_free(&world->listeners);
    vector_free(&world->events);
}

void actor_init(struct actor *actor, struct world *world)
{
    REQUIRE(world, world->actors.count < ACTORS_MAX, "there are too many actors");
    *actor = (struct actor){.world = world, .has_power = true, .number = world->actors.count};
    vector_push(&world->actors, actor);
}

void actor_boot(struct actor *actor, struct network *network, uint32_t self)
{
    struct world *world = actor->world;
    actor->paused_until = 0;
    actor->network = network;
    actor->transport = wires_transport();
    actor->has_power = true;
    actor->timer_at = NEVER;
    *network = (struct network){.random = {random_next(&world->random)},
                                .transport = &actor->transport,
                                .layout = &actor->layout,
                                .self = self};
    actor_enter(actor);
}

void actor_boot_client(struct actor *actor, struct world *world, struct network *network,
                       void (*advance)(void *owner), void *owner)
{
    actor_init(actor, world);
    actor->is_client = true;
    layout_copy(&actor->layout, &world->genesis);
    actor_boot(actor, network, NO_NODE);
    network->advance = advance;
    network->owner = owner;
}

void actor_shut_down(struct actor *actor)
{
    network_close(actor->network);
    actor->network = NULL;
}

void actor_pause(struct actor *actor, uint64_t duration)
{
    if (!actor->network)
        return;
    world_trace(actor->world, "node %d is paused", (int)actor->network->self);
    actor->world->milestones[SAW_PAUSE]++;
    actor->paused_until = MAX(actor->paused_until, actor->world->now + duration);
}

bool actor_defers(struct actor *actor, void (*happen)(void *subject, uint64_t detail),
                  void *subject, uint64_t detail)
{
    struct world *world = actor->world;
    if (actor->paused_until > world->now)
        world_schedule(world, actor->paused_until - world->now, happen, subject, detail);
    return actor->paused_until > world->now;
}

void actor_enter(struct actor *actor)
{
    actor->network->clock.now = actor->world->now;
    actor->network->clock.wall = WALL_AT_START + (int64_t)actor->world->now + actor->clock_skew;
}

static void on_timer(void *subject, uint64_t at)
{
    struct actor *actor = subject;
    if (!actor->network || actor->timer_at != at || actor_defers(actor, on_timer, actor, at))
        return;
    actor->timer_at = NEVER;
    actor_enter(actor);
    actor_leave(actor);
}

void actor_leave(struct actor *actor)
{
    struct world *world = actor->world;
    network_settle(actor->network);
    uint64_t wake = actor->network->clock.wake;
    REQUIRE(world, wake > world->now, "a deadline that has passed was set again");
    if (wake < actor->timer_at) {
        actor->timer_at = wake;
        world_schedule(world, wake - world->now, on_timer, actor, wake);
    }
}
