#include <inttypes.h>

#include "base/memory.h"
#include "ordering/commands.h"
#include "ordering/history.h"

/* A client repeats a request within seconds of losing its answer. */
enum { OUTCOMES_MAX = 4096 };

void catalogue_init(struct catalogue *catalogue, const struct layout *layout)
{
    *catalogue = (struct catalogue){.version = layout->version, .archive.facts.end = 1};
    layout_copy(&catalogue->layout, layout);
    for (size_t i = 0; i < layout->shards.count; i++)
        vector_push(&catalogue->shards, (struct catalogue_shard){0});
}

void catalogue_free(struct catalogue *catalogue)
{
    history_free(catalogue);
    vector_each (shard, &catalogue->shards)
        vector_free(&shard->segments);
    vector_free(&catalogue->shards);
    vector_free(&catalogue->outcomes);

    vector_free(&catalogue->scratch.steps);
    vector_free(&catalogue->scratch.growths);
    layout_free(&catalogue->layout);
    trims_free(&catalogue->trims);
    archive_free(&catalogue->archive);
    registry_free(&catalogue->registry);
}

bool apply_trim(struct catalogue *catalogue, uint64_t slot, const struct msg_trim *trim,
                struct error *error)
{
    if (trim->before > catalogue->tail + 1)
        return FAIL(error, ERROR_INVALID,
                    "cannot trim before position %" PRIu64 ": the last position is %" PRIu64,
                    trim->before, catalogue->tail);
    if (trim->before <= trims_first(&catalogue->trims, trim->topic))
        return true;
    /* A rule was given its room when it was set. */
    struct limits limits = retention_of(&catalogue->archive.retention, trim->topic);
    if (!limits.age && !limits.bytes && !trims_have_room(&catalogue->trims, trim->topic, error))
        return false;
    if (!holds_allow(&catalogue->registry, "trim before", trim->topic, trim->before, error))
        return false;
    trims_raise(&catalogue->trims, trim->topic, (struct trim_point){trim->before, slot});
    if (release_spent_shards(catalogue))
        catalogue->layout.version = slot;
    catalogue->version = slot;
    return true;
}

static bool apply_change(struct catalogue *catalogue, uint64_t slot,
                         const struct msg_change *change, struct error *error)
{
    switch (change->kind) {
    case CHANGE_ADD_SHARD:
    case CHANGE_FINALIZE:
    case CHANGE_REOPEN:
    case CHANGE_SET_JOINER:
    case CHANGE_HAS_WHOLE:
        if (!apply_shard_change(catalogue, change, error))
            return false;
        break;
    default:
        if (!apply_node_change(catalogue, change, error))
            return false;
    }
    seal_unwritable(catalogue);
    release_spent_shards(catalogue);
    catalogue->version = catalogue->layout.version = slot;
    return true;
}

static bool dispatch(struct catalogue *catalogue, uint64_t slot, const struct message *command,
                     struct msg_answer *answer, struct error *error)
{
    switch (command->type) {
    case MSG_CUT:
        return apply_cut(catalogue, &command->cut, error);
    case MSG_OPEN:
        return apply_open(catalogue, slot, &command->open, error);
    case MSG_SEAL:
        return apply_seal(catalogue, slot, &command->seal, error);
    case MSG_TRIM:
        return apply_trim(catalogue, slot, &command->trim, error);
    case MSG_TOPIC:
        return apply_topic(catalogue, slot, &command->topic, error);
    case MSG_TICK:
        return apply_tick(catalogue, slot, command->tick.time);
    case MSG_ASSIGN:
        return apply_assign(catalogue, slot, &command->assign, error);
    case MSG_TASK_END:
        return apply_task_end(catalogue, slot, &command->task_end, error);
    case MSG_SURVEY:
        return apply_survey(catalogue, slot, &command->survey, error);
    case MSG_CHANGE:
        return apply_change(catalogue, slot, &command->change, error);
    case MSG_PARTITION:
        return apply_partition(catalogue, slot, &command->partition, error);
    case MSG_CLAIM:
        return apply_claim(catalogue, slot, &command->claim, error);
    case MSG_BOOKMARK:
        return apply_bookmark(catalogue, slot, &command->bookmark, answer, error);
    default:
        return FAIL(error, ERROR_INVALID, "that is not a command");
    }
}

static uint64_t request_of(const struct message *command)
{
    return command->type == MSG_TRIM        ? command->trim.request
           : command->type == MSG_CHANGE    ? command->change.request
           : command->type == MSG_TOPIC     ? command->topic.request
           : command->type == MSG_PARTITION ? command->partition.request
           : command->type == MSG_CLAIM     ? command->claim.request
           : command->type == MSG_BOOKMARK  ? command->bookmark.request
                                            : 0;
}

static const struct outcome *find_outcome(const struct catalogue *catalogue, uint64_t request)
{
    vector_each (outcome, &catalogue->outcomes)
        if (outcome->request == request)
            return outcome;
    return NULL;
}

bool catalogue_apply(struct catalogue *catalogue, uint64_t slot, const struct message *command,
                     struct msg_answer *answer, struct error *error)
{
    uint64_t request = request_of(command);
    const struct outcome *first = request ? find_outcome(catalogue, request) : NULL;
    *answer = (struct msg_answer){0};
    /* A refusal is remembered too: a lost copy of the request may yet turn up in a later slot. */
    bool ok = first
                  ? !first->refusal ||
                        FAIL(error, (enum error_code)first->refusal,
                             "it was refused, and the reason was lost in a failover: try it again")
                  : dispatch(catalogue, slot, command, answer, error);
    struct outcome outcome =
        first ? *first
              : (struct outcome){request, slot, catalogue->tail, ok ? ERROR_NONE : error->code};
    if (request && !first)
        vector_push(&catalogue->outcomes, outcome);
    if (catalogue->outcomes.count > OUTCOMES_MAX)
        vector_shift(&catalogue->outcomes);
    answer->epoch = outcome.slot;
    answer->tail = outcome.tail;
    answer->version = catalogue->version;
    answer->archived = catalogue->archive.facts.end;
    return ok;
}
