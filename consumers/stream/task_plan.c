#include "consumers/stream/task_plan.h"

#include "base/memory.h"
#include "extent/packer.h"
#include "reconfig/placement.h"

/* Small extents are merged by the eight. A search gives up after some that it has no nodes for. */
enum { MERGED_FROM = 8, TRIES_MAX = 32 };

const struct task *plan_abandonment(const struct catalogue *catalogue)
{
    const struct layout *layout = &catalogue->layout;
    vector_each (task, &catalogue->archive.tasks) {
        bool is_stranded = layout_node(layout, task->worker)->health == HEALTH_DOWN;
        for (unsigned piece = 0; piece < PIECES_MAX; piece++)
            is_stranded |= task_writes(task, piece) &&
                           (layout_node(layout, task->holders[piece])->health == HEALTH_DOWN ||
                            !layout_can_store(layout, task->holders[piece]));
        if (is_stranded)
            return task;
    }
    return NULL;
}

static bool is_fit(const void *layout, uint32_t node)
{
    return layout_node(layout, node)->health == HEALTH_UP && !layout_is_emulated(layout, node);
}

/* Tasks count too, and a little chance keeps one that fails from being tried the same way for ever.
 * A node that may lack the room comes last, as what it is sent may be smaller. */
static uint64_t *measure_loads(const struct prospect *prospect)
{
    const struct archive *archive = &prospect->catalogue->archive;
    size_t count = prospect->catalogue->layout.nodes.count;
    uint64_t *loads = allocate_zeroed(count, sizeof *loads);
    for (uint32_t node = 0; node < count; node++)
        loads[node] = archive_load(archive, node) +
                      random_below(prospect->random,
                                   prospect->extent_bytes + archive_load(archive, node) / 4);
    for (uint32_t node = 0; node < count; node++)
        loads[node] +=
            (uint64_t)(prospect->room_of(prospect->context, node) < 2 * prospect->extent_bytes)
            << 62;
    vector_each (task, &archive->tasks)
        for (unsigned piece = 0; piece < code_pieces(task->code); piece++)
            loads[task->holders[piece]] += prospect->extent_bytes / task->code.data;
    return loads;
}

/* Chooses a holder for each piece that the task writes. */
static bool place(const struct prospect *prospect, struct task *task)
{
    const struct layout *layout = &prospect->catalogue->layout;
    uint32_t holders[PIECES_MAX], count = code_pieces(task->code);
    for (unsigned piece = 0; piece < count; piece++)
        holders[piece] = task_writes(task, piece) ? NO_NODE : task->holders[piece];
    uint64_t *loads = measure_loads(prospect);
    bool ok = placement_spread(layout, &(struct placement_advice){is_fit, NULL, layout}, loads,
                               holders, count);
    for (unsigned piece = 0; ok && piece < count; piece++)
        task->holders[piece] = (uint16_t)holders[piece];
    free(loads);
    return ok;
}

static bool is_free(const struct prospect *prospect, enum task_kind kind, uint32_t node)
{
    vector_each (task, &prospect->catalogue->archive.tasks)
        if (task->kind == kind && task->worker == node)
            return false;
    return layout_node(&prospect->catalogue->layout, node)->health != HEALTH_DOWN;
}

static bool employ(const struct prospect *prospect, struct task *task, const uint16_t *nodes,
                   size_t count)
{
    size_t first = random_below(prospect->random, count);
    for (size_t i = 0; i < count; i++) {
        task->worker = nodes[(first + i) % count];
        if (is_free(prospect, task->kind, task->worker))
            return true;
    }
    return false;
}

/* A new extent starts as copies: as many as it will keep, or else as many as a shard has. */
static bool plan_copies(const struct prospect *prospect, struct range range, struct task *task)
{
    const struct layout *layout = &prospect->catalogue->layout;
    task->range = range;
    task->code = code_for(layout);
    if (task->code.data > 1 || !place(prospect, task)) {
        task->code = code_of_copies(layout->copies);
        if (!place(prospect, task))
            return false;
    }
    return employ(prospect, task, task->holders, code_pieces(task->code));
}

/* The first positions from `first` on that no extent or task has. The last such range never ends.
 */
static struct range next_gap(const struct archive *archive, uint64_t first)
{
    for (;;) {
        size_t at = archive_search(archive, first);
        struct range next = at < archive->extents.count ? archive->extents.items[at].range
                                                        : (struct range){UINT64_MAX, UINT64_MAX};
        vector_each (task, &archive->tasks)
            if (task->range.end > first && task->range.first < next.first)
                next = task->range;
        if (next.first > first)
            return (struct range){first, next.first};
        first = next.end;
    }
}

/* Each task gets about an extent's worth, so that several nodes can work at once. */
static bool plan_archive(const struct prospect *prospect, struct task *task)
{
    const struct archive *archive = &prospect->catalogue->archive;
    struct range gap = next_gap(archive, archive->facts.end);
    double extents_a_position = prospect->bytes_a_position / (double)prospect->extent_bytes;
    bool is_last = gap.end == UINT64_MAX;
    if (is_last)
        gap.end = MAX(prospect->ripe, prospect->due);
    if (gap.first >= gap.end || archive->extents.count >= EXTENTS_MAX)
        return false;
    double extents = (double)(gap.end - gap.first) * extents_a_position;
    if (is_last && gap.first >= prospect->due && extents < 1)
        return false;
    if (extents > OVERSIZE_MAX)
        gap.end = gap.first + 1 + (uint64_t)(1 / extents_a_position);
    return plan_copies(prospect, gap, task);
}

/* Itself if it is sparse, or a run of small neighbours. Empty if neither starts here. */
static struct range rewrite_from(const struct prospect *prospect, size_t first)
{
    const struct archive *archive = &prospect->catalogue->archive;
    const struct extent_facts *extents = archive->extents.items;
    struct range range = extents[first].range;
    uint64_t topics_bytes = 0, count = 0;
    if (extents[first].is_sparse)
        return range;
    for (size_t at = first; extents[first].id && at < archive->extents.count && count < MERGED_FROM;
         at++) {
        topics_bytes += extents[at].topics_bytes;
        if (extents[at].bytes > prospect->extent_bytes / MERGED_FROM ||
            topics_bytes > TOPICS_BYTES_MAX)
            break;
        count += extents[at].id != 0;
        range.end = extents[at].range.end;
    }
    return count == MERGED_FROM ? range : (struct range){0};
}

static bool is_misplaced(const struct prospect *prospect, const struct extent_facts *extent,
                         unsigned piece)
{
    const struct layout *layout = &prospect->catalogue->layout;
    uint32_t holders[PIECES_MAX], node = extent->holders[piece];
    if (!layout_can_store(layout, node) || prospect->is_overdue(prospect->context, node))
        return true;
    if (!*layout->nodes.items[node].domain)
        return false;
    for (unsigned other = 0; other < code_pieces(extent->code); other++)
        holders[other] = extent->holders[other];
    return placement_is_crowded(layout, holders, code_pieces(extent->code), node);
}

/* A bit for each piece that is damaged, or should be on another node. */
static uint32_t pieces_to_repair(const struct prospect *prospect, const struct extent_facts *extent)
{
    uint32_t pieces = extent->damaged;
    for (unsigned piece = 0; piece < code_pieces(extent->code); piece++)
        pieces |= (uint32_t)is_misplaced(prospect, extent, piece) << piece;
    return pieces;
}

/* A piece that is only damaged stays where it is, if it can. */
static bool staff_repair(const struct prospect *prospect, const struct extent_facts *extent,
                         struct task *task)
{
    task->code = extent->code;
    for (uint32_t left = pieces_to_repair(prospect, extent); left; left &= left - 1) {
        task->piece = (uint8_t)__builtin_ctz(left);
        memcpy(task->holders, extent->holders, sizeof task->holders);
        bool stays = !is_misplaced(prospect, extent, task->piece) &&
                     is_fit(&prospect->catalogue->layout, extent->holders[task->piece]);
        if ((stays || place(prospect, task)) &&
            employ(prospect, task, task->holders + task->piece, 1))
            return true;
    }
    return false;
}

/* The task starts out with the extent's range, and the code that the cluster calls for. */
static bool wants(const struct prospect *prospect, size_t at, struct task *task)
{
    const struct archive *archive = &prospect->catalogue->archive;
    const struct extent_facts *extent = &archive->extents.items[at];
    if (task->kind == TASK_REPAIR)
        return pieces_to_repair(prospect, extent) != 0;
    if (task->kind == TASK_CODE)
        return extent->id && !code_equals(extent->code, task->code);
    task->range = rewrite_from(prospect, at);
    return task->range.first < task->range.end && task->range.end <= archive->facts.end;
}

static bool staff(const struct prospect *prospect, const struct extent_facts *extent,
                  struct task *task)
{
    if (task->kind == TASK_REPAIR)
        return staff_repair(prospect, extent, task);
    if (task->kind == TASK_CODE)
        return place(prospect, task) &&
               employ(prospect, task, extent->holders, code_pieces(extent->code));
    return plan_copies(prospect, task->range, task);
}

/* It starts anywhere, so that an extent which is beyond repair does not hold up the rest. */
enum verdict plan_task(const struct prospect *prospect, enum task_kind kind, uint64_t tidy_as_of,
                       struct task *task)
{
    const struct archive *archive = &prospect->catalogue->archive;
    *task = (struct task){.kind = (uint8_t)kind};
    if (kind == TASK_ARCHIVE)
        return plan_archive(prospect, task) ? TASK_PLANNED : MUST_WAIT;
    if (tidy_as_of >= archive->facts.version)
        return NOTHING_TO_DO;

    size_t count = archive->extents.count, first = random_below(prospect->random, count), tries = 0;
    struct code best = code_for(&prospect->catalogue->layout);
    enum verdict verdict = NOTHING_TO_DO;
    for (size_t i = 0; i < count && tries < TRIES_MAX; i++) {
        size_t at = (first + i) % count;
        const struct extent_facts *extent = &archive->extents.items[at];
        if (extent->version <= tidy_as_of && kind != TASK_REWRITE)
            continue;
        *task = (struct task){0, extent->id, extent->range, best, .kind = (uint8_t)kind};
        if (!wants(prospect, at, task))
            continue;
        verdict = MUST_WAIT;
        if (archive_task_over(archive, task->range))
            continue;
        tries++;
        if (staff(prospect, extent, task))
            return TASK_PLANNED;
    }
    return verdict;
}
