#include "base/memory.h"
#include "consumers/partition/server.h"

#define WINDOW SECOND
/* A burst is not worth a split, and neither is a half that would get less than this share. */
enum { BUSY_WINDOWS = 2, SMALLER_SHARE = 6, IDLE_SHARE = 10 };

void survey_note_call(struct partition *partition, const char *name)
{
    struct survey *survey = &partition->survey;
    uint64_t at = ++survey->calls <= SAMPLES
                      ? survey->calls - 1
                      : random_below(&partition->server->network->random, survey->calls);
    if (at == survey->samples.count && at < SAMPLES) {
        vector_push(&survey->samples, copy_string(name));
    } else if (at < SAMPLES) {
        free(survey->samples.items[at]);
        survey->samples.items[at] = copy_string(name);
    }
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The name that shares the samples out most evenly, or an empty one. */
static const char *middle_sample(struct survey *survey)
{
    char **names = survey->samples.items;
    size_t count = survey->samples.count, best = 0;
    if (count > 1)
        qsort(names, count, sizeof *names, by_text);
    for (size_t at = 1; at < count; at++)
        if (strcmp(names[at - 1], names[at]) != 0 && MIN(at, count - at) > MIN(best, count - best))
            best = at;
    return best > 0 && MIN(best, count - best) * SMALLER_SHARE >= count ? names[best] : "";
}

static void forget_samples(struct survey *survey)
{
    while (survey->samples.count > 0)
        free(survey->samples.items[--survey->samples.count]);
    survey->calls = 0;
}

static void end_window(struct partition *partition)
{
    struct survey *survey = &partition->survey;
    uint64_t now = partition->server->network->clock.now,
             busy = partition->server->options.split_load;
    survey->load =
        survey->calls * SECOND / (now - MAX(survey->window_at, partition->role_since) + 1);
    survey->busy_windows = survey->load >= busy ? survey->busy_windows + 1 : 0;
    if (survey->load * IDLE_SHARE >= busy)
        survey->busy_at = now;
    stpcpy(survey->busy_middle, survey->busy_windows >= BUSY_WINDOWS ? middle_sample(survey) : "");
    survey->window_at = now;
    forget_samples(survey);
}

/* The name of the first key from this one on, if that is in the partition. */
static bool name_from(const struct partition *partition, struct store_view *view, struct slice from,
                      char *name)
{
    struct walk walk;
    bool found =
        walk_from(&walk, view, from, 0, false) && key_range_has(&partition->keys, walk.key);
    if (found)
        stpcpy(name, (const char *)walk.key.data);
    return found;
}

static uint64_t bytes_below(const struct partition *partition, struct kv *kv, struct slice key)
{
    return kv->measure(kv, bound_slice(partition->keys.low), key);
}

/* Settles the key with half of the bytes below it, a byte at a time, until it has a whole name. */
static void find_middle(struct partition *partition, struct store_view *view)
{
    struct survey *survey = &partition->survey;
    struct key key = {1, {(uint8_t)partition->keys.low[0]}};
    char first[sizeof partition->keys.low], name[sizeof first];
    for (; key.bytes[key.size - 1] != 0 && key.size <= NAME_BYTES_MAX; key.size++) {
        for (unsigned bit = 0x80; bit > 0; bit >>= 1) {
            key.bytes[key.size] |= bit;
            struct slice tried = slice_borrow(key.bytes, key.size + 1);
            if (key_compare(tried, bound_slice(partition->keys.low)) > 0 &&
                bytes_below(partition, view->kv, tried) > survey->found_bytes / 2)
                key.bytes[key.size] &= ~bit;
        }
    }
    if (!name_from(partition, view, bound_slice(partition->keys.low), first))
        return;
    struct slice middle = bound_slice((const char *)key.bytes);
    bool found =
        key_compare(middle, bound_slice(first)) > 0 && name_from(partition, view, middle, name);
    if (!found) {
        key.size = 0;
        key_add(&key, first, strlen(first));
        key_add(&key, "\1", 1);
        found = name_from(partition, view, key_slice(&key), name);
    }
    /* Where one name has nearly all, shaving the others off again and again would gain nothing. */
    uint64_t below = found ? bytes_below(partition, view->kv, bound_slice(name)) : 0;
    if (MIN(below, survey->found_bytes - MIN(below, survey->found_bytes)) >=
        partition->server->options.split_bytes / SMALLER_SHARE)
        stpcpy(survey->found_middle, name + 1);
}

static bool run_measure(struct errand *errand, struct kv *kv, struct error *error)
{
    struct partition *partition = CONTAINER_OF(errand, struct partition, survey.errand);
    struct survey *survey = &partition->survey;
    survey->found_bytes = bytes_below(partition, kv, bound_slice(partition->keys.high));
    *survey->found_middle = '\0';
    if (survey->found_bytes <= errand->server->options.split_bytes)
        return true;
    struct store_view view = view_open(kv, NULL);
    find_middle(partition, &view);
    return view_close(&view, error);
}

void survey_partition(struct partition *partition)
{
    struct partition_server *server = partition->server;
    struct survey *survey = &partition->survey;
    uint64_t now = server->network->clock.now;
    if (errand_collect(&survey->errand)) {
        survey->bytes = survey->found_bytes;
        survey->growth -= survey->growth_measured;
        stpcpy(survey->middle, survey->found_middle);
    }
    /* The pulse wakes the node often enough for this. */
    if (now - MAX(survey->window_at, partition->role_since) < WINDOW)
        return;
    end_window(partition);
    uint64_t as_of = partition->position + server->steward.flushed_at;
    if (survey->errand.is_out || server->is_broken ||
        (survey->measured_as_of == as_of && ++survey->windows_skipped % IDLE_SHARE != 0))
        return;
    survey->measured_as_of = as_of;
    survey->growth_measured = survey->growth;
    errand_start(&survey->errand, server, LANE_TABLE_READS, run_measure);
}

static uint64_t lag_of(const struct partition *partition)
{
    if (partition->tenure.state == TENURE_SERVING)
        return 0;
    return partition->level_at && !partition_is_ours_to_write(partition)
               ? partition->server->network->clock.now - partition->level_at
               : NEVER;
}

void survey_report(struct partition_server *server)
{
    uint64_t now = server->network->clock.now;
    server->reports.count = server->split_points.count = 0;
    vector_each (item, &server->partitions) {
        const struct partition *partition = *item;
        const struct survey *survey = &partition->survey;
        vector_push(&server->reports,
                    (struct partition_report){
                        partition->facts.id, partition->facts.version, now - partition->role_since,
                        lag_of(partition), now - MAX(survey->busy_at, partition->role_since),
                        survey->load, survey->bytes + survey->growth, partition->position});
        vector_push(&server->split_points, *survey->middle ? survey->middle : survey->busy_middle);
    }
}

void survey_free(struct survey *survey)
{
    forget_samples(survey);
    vector_free(&survey->samples);
}
