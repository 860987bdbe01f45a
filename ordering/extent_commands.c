/* An extent is allocated by a task, and then committed or abandoned. Nothing here leaves a record
 * on fewer nodes than a shard would. */
#include <inttypes.h>
#include <stdio.h>

#include "ordering/commands.h"

static bool refuse(struct error *error)
{
    return FAIL(error, ERROR_CONFLICT, "the archive has changed");
}

static void note_change(struct catalogue *catalogue, uint64_t slot)
{
    catalogue->version = catalogue->archive.facts.version = slot;
}

static bool can_hold(const struct layout *layout, const struct task *task)
{
    for (unsigned piece = 0; piece < code_pieces(task->code); piece++) {
        uint32_t node = task->holders[piece];
        if (node >= layout->nodes.count ||
            (task_writes(task, piece) && !layout_can_store(layout, node)))
            return false;
        for (unsigned other = 0; other < piece; other++)
            if (task->holders[other] == node)
                return false;
    }
    return true;
}

static bool fits_directory(const struct catalogue *catalogue, const struct task *task)
{
    const struct archive *archive = &catalogue->archive;
    struct range range = task->range;
    if (task->kind == TASK_ARCHIVE) {
        size_t next = archive_search(archive, range.first);
        return range.end <= catalogue->tail + 1 && archive->extents.count < EXTENTS_MAX &&
               (next == archive->extents.count ||
                archive->extents.items[next].range.first >= range.end);
    }
    const struct extent_facts *first = archive_extent_at(archive, range.first),
                              *last = archive_extent_at(archive, range.end - 1);
    if (!first || !last || first->range.first != range.first || last->range.end != range.end)
        return false;
    if (task->kind == TASK_REWRITE)
        return range.end <= archive->facts.end;
    if (first != last || first->id == 0 || first->id != task->extent)
        return false;
    int held = extent_piece_on(first, task->holders[task->piece]);
    return task->kind == TASK_CODE ||
           (code_equals(task->code, first->code) && (held < 0 || held == task->piece));
}

bool apply_assign(struct catalogue *catalogue, uint64_t slot, const struct msg_assign *command,
                  struct error *error)
{
    const struct layout *layout = &catalogue->layout;
    struct task task = command->task.count == 1 ? command->task.items[0] : (struct task){0};
    if (task.range.first == 0 || task.range.first >= task.range.end || task.kind >= TASK_KINDS ||
        !code_is_valid(task.code) || task.piece >= code_pieces(task.code) ||
        code_tolerance(task.code) + 1 < layout->copies || task.worker >= layout->nodes.count ||
        !can_hold(layout, &task) || !fits_directory(catalogue, &task) ||
        archive_task_over(&catalogue->archive, task.range))
        return refuse(error);
    task.id = slot;
    if (task.kind != TASK_REPAIR)
        task.extent = slot;
    vector_push(&catalogue->archive.tasks, task);
    note_change(catalogue, slot);
    return true;
}

static bool is_idle_and_empty(const struct archive *archive, const struct extent_facts *extent)
{
    return extent && extent->id == 0 && !archive_task_over(archive, extent->range);
}

/* An empty entry takes in its empty neighbours. */
static struct range widen_empty(const struct archive *archive, struct range range)
{
    const struct extent_facts *before = archive_extent_at(archive, range.first - 1),
                              *after = archive_extent_at(archive, range.end);
    return (struct range){is_idle_and_empty(archive, before) ? before->range.first : range.first,
                          is_idle_and_empty(archive, after) ? after->range.end : range.end};
}

static void commit(struct catalogue *catalogue, uint64_t slot, struct extent_facts extent)
{
    struct archive *archive = &catalogue->archive;
    if (extent.size == 0)
        extent = (struct extent_facts){.range = widen_empty(archive, extent.range)};
    extent.version = slot;
    archive_put(archive, &catalogue->trims, &extent, 1);
    note_change(catalogue, slot);

    bool has_changed = release_spent_shards(catalogue);
    for (uint32_t node = 0; node < archive->loads.count; node++) {
        struct node_facts *facts = &catalogue->layout.nodes.items[node].facts;
        has_changed |= facts->has_pieces != (archive_load(archive, node) > 0);
        facts->has_pieces = archive_load(archive, node) > 0;
    }
    if (has_changed)
        catalogue->layout.version = slot;
}

/* What the worker says counts only where the task leaves it open. */
static struct extent_facts outcome_of(const struct archive *archive, const struct task *task,
                                      const struct extent_facts *made)
{
    bool is_packed = task->kind == TASK_ARCHIVE || task->kind == TASK_REWRITE;
    struct extent_facts extent = is_packed ? *made : *archive_extent_at(archive, task->range.first);
    extent.id = task->extent;
    extent.code = task->code;
    if (is_packed)
        extent.purged_as_of = task->id;
    if (task->kind != TASK_REPAIR)
        extent.damaged = 0;
    for (unsigned piece = 0; piece < PIECES_MAX; piece++) {
        if (!task_writes(task, piece))
            continue;
        extent.holders[piece] = task->holders[piece];
        extent.digests[piece] = made->digests[piece];
        extent.damaged &= (uint16_t) ~(1U << piece);
    }
    return extent;
}

static bool covers(const struct task *task, struct range range)
{
    return range.first == task->range.first && range.end > range.first &&
           (range.end == task->range.end ||
            (task->kind == TASK_ARCHIVE && range.end < task->range.end));
}

static void remove_task(struct archive *archive, const struct task *task)
{
    size_t at = (size_t)(task - archive->tasks.items);
    vector_remove(&archive->tasks, at);
}

bool apply_task_end(struct catalogue *catalogue, uint64_t slot, const struct msg_task_end *command,
                    struct error *error)
{
    struct archive *archive = &catalogue->archive;
    const struct task *found = archive_task(archive, command->task);
    if (!found)
        return refuse(error);
    struct task task = *found;
    const struct extent_facts *made = command->extent.count == 1 ? command->extent.items : NULL;
    remove_task(archive, found);

    if (!made || !covers(&task, made->range) || !can_hold(&catalogue->layout, &task)) {
        snprintf(archive->trouble, sizeof archive->trouble, "%s",
                 made ? "a node has left the cluster" : command->trouble);
        archive->facts.setbacks[task.kind]++;
        note_change(catalogue, slot);
        return true;
    }
    archive->facts.setbacks[task.kind] = 0;
    archive->facts.records_ever += task.kind == TASK_ARCHIVE ? made->records : 0;
    commit(catalogue, slot, outcome_of(archive, &task, made));
    return true;
}

bool apply_survey(struct catalogue *catalogue, uint64_t slot, const struct msg_survey *command,
                  struct error *error)
{
    struct archive *archive = &catalogue->archive;
    const struct extent_facts *found = archive_extent_at(archive, command->position);
    int piece = found ? extent_piece_on(found, command->node) : -1;
    if (piece < 0 || found->id != command->extent)
        return refuse(error);

    struct extent_facts extent = *found;
    const struct task *task = archive_task_over(archive, extent.range);
    if (command->finding == FOUND_DAMAGE)
        extent.damaged |= (uint16_t)(1U << piece);
    else if (command->finding == FOUND_SPARSE)
        extent.is_sparse = true;
    else if (command->finding == FOUND_CLEAN)
        extent.purged_as_of = MAX(extent.purged_as_of, command->as_of);
    else if (command->finding == FOUND_DEAD)
        extent.size = 0;
    if (extent.size == 0 && task)
        remove_task(archive, task);
    commit(catalogue, slot, extent);
    return true;
}

bool extents_can_spare(const struct catalogue *catalogue, uint32_t node, struct error *error)
{
    const struct layout *layout = &catalogue->layout;
    vector_each (extent, &catalogue->archive.extents) {
        unsigned lost = 0;
        for (unsigned piece = 0; piece < code_pieces(extent->code); piece++)
            lost += extent->holders[piece] == node || (extent->damaged & 1U << piece) ||
                    layout_node(layout, extent->holders[piece])->standing >= NODE_LOST;
        if (lost > code_tolerance(extent->code) && extent_piece_on(extent, node) >= 0)
            return FAIL(error, ERROR_INVALID,
                        "the records at positions %" PRIu64 " to %" PRIu64
                        " may not be readable without node %u. Start it if its data is whole. If "
                        "that is lost too, add --accept-loss",
                        extent->range.first, extent->range.end - 1,
                        layout_node(layout, node)->number);
    }
    return true;
}
