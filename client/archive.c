/* The public calls on the archive as a whole. */
#include <stdio.h>

#include "client/admin.h"
#include "client/client.h"
#include "runtime/system.h"
#include "wire/extents.h"

#define POLL_PERIOD (20 * MILLISECOND)

bool client_inquire(cutlog *log, uint32_t parts, struct archive_news *news)
{
    struct question question = {*MESSAGE(MSG_INQUIRE, .inquire = {parts}), log->timeout};
    *news = (struct archive_news){0};
    if (!client_pose(log, &question))
        return false;
    news->bytes = question.listing;
    admin_layout(log, &news->layout);
    return (message_decode(news->bytes.items, news->bytes.count, &news->message) &&
            news->message.type == MSG_ARCHIVE && news->message.archive.parts == parts &&
            archive_is_well_formed(&news->message.archive, &news->layout)) ||
           FAIL(client_error(), ERROR_UNAVAILABLE, "the leader's answer makes no sense");
}

void archive_news_free(struct archive_news *news)
{
    message_release(&news->message);
    layout_free(&news->layout);
    vector_free(&news->bytes);
}

cutlog_status cutlog_check_archive(cutlog *log, cutlog_archive_state *state)
{
    struct archive_news news;
    bool ok = client_inquire(log, WITH_SUMMARY, &news);
    if (ok) {
        const struct archive_facts *facts = news.message.archive.facts.items;
        const struct archive_summary *summary = news.message.archive.summary.items;
        *state =
            (cutlog_archive_state){facts->end,          news.message.archive.tail + 1 - facts->end,
                                   facts->records_ever, summary->extents,
                                   summary->bytes,      summary->disk_bytes,
                                   summary->uncoded,    summary->degraded};
    }
    archive_news_free(&news);
    return ok ? CUTLOG_OK : client_failure();
}

static cutlog_extent describe(const struct extent_facts *facts, const struct layout *layout)
{
    struct code code = facts->code;
    cutlog_extent extent = {.id = facts->id,
                            .positions = {facts->range.first, facts->range.end},
                            .bytes = facts->bytes,
                            .disk_bytes = extent_disk_bytes(facts),
                            .piece_count = (int)code_pieces(code),
                            .missing = extent_missing(facts, layout)};
    if (code.groups)
        snprintf(extent.code, sizeof extent.code, "LRC(%d,%d,%d)", code.data % 100,
                 code.groups % 10, (code.parity - code.groups) % 10);
    else if (code.data > 1)
        snprintf(extent.code, sizeof extent.code, "RS(%d,%d)", code.data, code.parity);
    else
        snprintf(extent.code, sizeof extent.code, code.parity ? "%d copies" : "%d copy",
                 1 + code.parity);
    for (int piece = 0; piece < extent.piece_count; piece++)
        extent.nodes[piece] = (int)layout_node(layout, facts->holders[piece])->number;
    return extent;
}

cutlog_status cutlog_extents(cutlog *log, cutlog_extent **extents, size_t *count)
{
    struct archive_news news;
    bool ok = client_inquire(log, WITH_EXTENTS, &news);
    *extents = ok ? allocate_zeroed(news.message.archive.extents.count, sizeof **extents) : NULL;
    *count = 0;
    for (size_t i = 0; ok && i < news.message.archive.extents.count; i++)
        if (news.message.archive.extents.items[i].id)
            (*extents)[(*count)++] = describe(&news.message.archive.extents.items[i], &news.layout);
    archive_news_free(&news);
    return ok ? CUTLOG_OK : client_failure();
}

struct wait {
    const cutlog_progress *progress;
    uint64_t first, end; /* The positions that it is for. */
    uint64_t reached, uncoded, uncoded_most;
    uint64_t progress_at;
    bool is_over;
};

static uint32_t count_unfit(const struct layout *layout)
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < layout->nodes.count; node++)
        count += layout_can_store(layout, node) && layout_node(layout, node)->health != HEALTH_UP;
    return count;
}

/* A task that is under way counts as progress, unless those before it have failed. */
static bool is_under_way(const struct msg_archive *archive)
{
    vector_each (task, &archive->tasks)
        if (archive->facts.items[0].setbacks[task->kind] == 0)
            return true;
    return false;
}

static bool explain_wait(const struct archive_news *news, bool is_coding)
{
    const struct msg_archive *archive = &news->message.archive;
    const char *cause = count_unfit(&news->layout) > 0
                            ? "too few storage nodes are up and have room"
                        : archive->facts.items[0].setbacks[is_coding ? TASK_CODE : TASK_ARCHIVE] > 0
                            ? archive->names.items[0]
                        : archive->summary.items[0].extents >= EXTENTS_MAX / 2
                            ? "there are too many extents: raise extent_size"
                            : "`cutlog status` may show why";
    return FAIL(client_error(), ERROR_UNAVAILABLE,
                "%s makes no progress, and will be tried again (%s)",
                is_coding ? "coding" : "archiving", cause);
}

/* Coding may need every node, and copies are safe meanwhile, so it is not waited for without them.
 */
static bool follow(struct wait *wait, const struct archive_news *news, uint64_t timeout)
{
    const struct msg_archive *archive = &news->message.archive;
    uint64_t reached = MIN(archive->facts.items[0].end, wait->end);
    uint64_t uncoded = archive->summary.items[0].wanted_uncoded;
    bool is_coding = reached == wait->end;
    if (reached != wait->reached || uncoded != wait->uncoded || is_under_way(archive))
        wait->progress_at = system_now();
    wait->reached = reached;
    wait->uncoded = uncoded;
    wait->uncoded_most = MAX(wait->uncoded_most, uncoded);
    wait->is_over = is_coding && (uncoded == 0 || count_unfit(&news->layout) > 0);

    const cutlog_progress *progress = wait->progress;
    if (progress && progress->report && is_coding && wait->uncoded_most > 0)
        progress->report(progress->context, "coding", wait->uncoded_most - uncoded,
                         wait->uncoded_most);
    else if (progress && progress->report)
        progress->report(progress->context, "archiving", reached - wait->first,
                         wait->end - wait->first);
    return wait->is_over || system_now() - wait->progress_at < timeout ||
           explain_wait(news, is_coding);
}

cutlog_status cutlog_archive(cutlog *log, const cutlog_progress *progress)
{
    struct msg_answer now;
    bool ok = client_ask(log, MESSAGE(MSG_TOPIC, .topic.action = TOPIC_ARCHIVE), &now);
    struct wait wait = {progress, MIN(now.archived, now.tail + 1), now.tail + 1};
    while (ok && !wait.is_over) {
        struct archive_news news;
        if (wait.progress_at)
            system_sleep_until(system_now() + POLL_PERIOD);
        ok = client_inquire(log, WITH_SUMMARY, &news) && follow(&wait, &news, log->timeout);
        archive_news_free(&news);
    }
    return ok ? CUTLOG_OK : client_failure();
}
