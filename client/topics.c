/* The public calls on topics. Nothing keeps a list of them, so a listing asks the nodes to count.
 */
#include <search.h>

#include "base/check.h"
#include "base/packing.h"
#include "client/subscription.h"
#include "wire/names.h"

_Static_assert(CUTLOG_UNCHANGED == LIMIT_UNCHANGED, "limits are passed on as they are");
_Static_assert(sizeof(cutlog_range) == sizeof(struct range), "and so are ranges");

static cutlog_status command(cutlog *log, struct msg_topic command)
{
    return topic_command_is_valid(&command, client_error()) &&
                   client_ask(log, MESSAGE(MSG_TOPIC, .topic = command), NULL)
               ? CUTLOG_OK
               : client_failure();
}

cutlog_status cutlog_set_retention(cutlog *log, const char *topic, cutlog_retention retention)
{
    uint64_t age = retention.age_ms == CUTLOG_UNCHANGED
                       ? LIMIT_UNCHANGED
                       : MIN(retention.age_ms, INT64_MAX / MILLISECOND) * MILLISECOND;
    return command(log, (struct msg_topic){0, TOPIC_RETAIN, topic, age, retention.bytes});
}

cutlog_status cutlog_snapshot(cutlog *log, const char *name, const char *const *topics,
                              size_t count)
{
    return command(log, (struct msg_topic){0, TOPIC_SNAPSHOT, name, .sources = {topics, count}});
}

cutlog_status cutlog_delete_topic(cutlog *log, const char *topic)
{
    return command(log, (struct msg_topic){0, TOPIC_DELETE, topic});
}

cutlog_status cutlog_drop(cutlog *log, const char *topic, const cutlog_range *ranges, size_t count)
{
    return command(log, (struct msg_topic){0, TOPIC_DROP, topic,
                                           .ranges = {(const struct range *)ranges, count}});
}

struct counts {
    char *name;
    struct topic_tally all, archived;
    struct limits limits;
};

struct listing {
    cutlog *log;
    const struct msg_archive *archive;
    const cutlog_progress *progress;
    void *entries; /* A tree, by name. */
    VECTOR(struct counts *) sorted;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct counts *)left)->name, ((const struct counts *)right)->name);
}

static struct counts *entry_for(struct listing *listing, const char *name)
{
    struct counts **found = tfind(&(struct counts){(char *)name}, &listing->entries, compare_names);
    if (found)
        return *found;
    struct counts *entry = NEW(struct counts);
    entry->name = copy_string(name);
    CHECK(tsearch(entry, &listing->entries, compare_names));
    return entry;
}

static void free_counts(void *entry)
{
    free(((struct counts *)entry)->name);
    free(entry);
}

static bool begin_count(const struct listing *listing, cutlog_subscription *subscription,
                        const char *name, uint64_t from)
{
    const struct msg_archive *archive = listing->archive;
    struct reader_plan plan = {.query = {.topic = name, .from = from}, .grain = UINT64_MAX};
    if (name && topic_is_snapshot(name))
        return snapshot_begin(subscription, plan, archive);
    reader_stop(&subscription->reader);
    subscription_read(subscription, plan,
                      &(struct msg_answer){archive->tail, archive->version,
                                           .archived = archive->facts.items[0].end});
    return true;
}

/* With a name, everything counts towards that. Retention may overtake it, and then it skips. */
static bool count(struct listing *listing, const char *name)
{
    const cutlog_progress *progress = listing->progress;
    cutlog_subscription *subscription = subscription_create(listing->log);
    cutlog_status status =
        begin_count(listing, subscription, name, 0) ? CUTLOG_OK : client_failure();
    const struct counted *counted = &subscription->counted;
    for (cutlog_record record; status == CUTLOG_OK;) {
        status = cutlog_next(subscription, &record, -1);
        if (status == CUTLOG_TRIMMED && !(name && topic_is_snapshot(name))) {
            begin_count(listing, subscription, name, record.position);
            status = CUTLOG_OK;
        } else if (status == CUTLOG_OK) {
            struct counts *entry = entry_for(listing, name ? name : record.topic);
            tally_sum(&entry->all, &counted->tally);
            if (counted->is_archived)
                tally_sum(&entry->archived, &counted->tally);
            if (progress && progress->report)
                progress->report(progress->context, "counting", subscription->reader.next - 1,
                                 listing->archive->tail);
        }
    }
    cutlog_unsubscribe(subscription);
    return status == CUTLOG_END || status == CUTLOG_TRIMMED;
}

static bool count_all(struct listing *listing, const char *name)
{
    const struct msg_archive *archive = listing->archive;
    bool ok = (name && topic_is_snapshot(name)) || count(listing, name);
    for (size_t i = 0; i < archive->rules.count; i++)
        if (!name || strcmp(name, archive_rule_names(archive)[i]) == 0)
            entry_for(listing, archive_rule_names(archive)[i])->limits = archive->rules.items[i];

    const char *previous = NULL;
    for (size_t i = 0; ok && i < archive->pointers.count; i++) {
        const char *snapshot = archive_pointer_names(archive)[2 * i];
        if (!same_topic(snapshot, previous) && (!name || strcmp(name, snapshot) == 0))
            ok = count(listing, entry_for(listing, snapshot)->name);
        previous = snapshot;
    }
    return ok;
}

static void collect(const void *node, VISIT visit, void *listing)
{
    if (visit == postorder || visit == leaf)
        vector_push(&((struct listing *)listing)->sorted, *(struct counts *const *)node);
}

static cutlog_topic *pack(const struct listing *listing)
{
    string_vector names = {0};
    vector_each (entry, &listing->sorted)
        vector_push(&names, (*entry)->name);
    struct packing packing =
        packing_start(names.count * sizeof(cutlog_topic), names.items, names.count);
    cutlog_topic *topic = packing.items;
    vector_each (item, &listing->sorted) {
        const struct counts *entry = *item;
        *topic++ = (cutlog_topic){packing_add(&packing, entry->name),
                                  entry->all.records,
                                  entry->all.bytes,
                                  entry->archived.records,
                                  entry->archived.bytes,
                                  entry->all.range.first,
                                  MAX(entry->all.range.end, 1) - 1,
                                  entry->all.oldest,
                                  entry->all.newest,
                                  {entry->limits.age / MILLISECOND, entry->limits.bytes},
                                  topic_is_snapshot(entry->name)};
    }
    vector_free(&names);
    return packing.items;
}

cutlog_status cutlog_topics(cutlog *log, const char *name, const cutlog_progress *progress,
                            cutlog_topic **topics, size_t *count)
{
    struct archive_news news = {0};
    struct listing listing = {log, &news.message.archive, progress};
    bool ok = (!name || name_is_valid("topic", name, client_error())) &&
              client_inquire(log, WITH_SETTINGS, &news) && count_all(&listing, name);
    twalk_r(listing.entries, collect, &listing);
    *topics = ok ? pack(&listing) : NULL;
    *count = ok ? listing.sorted.count : 0;
    tdestroy(listing.entries, free_counts);
    vector_free(&listing.sorted);
    archive_news_free(&news);
    return ok ? CUTLOG_OK : client_failure();
}
