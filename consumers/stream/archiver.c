#include "consumers/stream/archiver.h"

#include "client/reader.h"
#include "extent/packer.h"

/* What a section costs a chapter beyond its bytes. */
enum { SECTION_WEIGHT = 64 };

/* One chapter is read while the one before it is packed. */
struct draft {
    struct duty duty;
    section_vector reading;
    size_t weight;
    uint64_t bytes; /* Of all the chapters so far. */
    bool has_read_all;
    enum { ADDING_CHAPTERS, ADDING_LAST, ADDING_TABLES } step;

    /* The job's. */
    struct chore chore;
    section_vector packing;
    struct packer packer;
    struct slice pages;
};

struct archiver {
    struct extent_server *server;
    enum task_kind kind;
    uint64_t extent_bytes;
    struct reader reader;
    struct draft *draft;
};

struct archiver *archiver_create(struct extent_server *server, enum task_kind kind,
                                 uint64_t extent_bytes)
{
    struct archiver *archiver = NEW(struct archiver);
    *archiver = (struct archiver){server, kind, extent_bytes};
    reader_init(&archiver->reader, server->network);
    return archiver;
}

static void release_sections(section_vector *sections)
{
    while (sections->count > 0)
        slice_release(&sections->items[--sections->count].section.whole);
}

static void destroy_draft(struct chore *chore)
{
    struct draft *draft = CONTAINER_OF(chore, struct draft, chore);
    release_sections(&draft->reading);
    release_sections(&draft->packing);
    vector_free(&draft->reading);
    vector_free(&draft->packing);
    slice_release(&draft->pages);
    packer_free(&draft->packer);
    free(draft);
}

static void stop_reading(struct archiver *archiver)
{
    reader_stop(&archiver->reader);
    reader_hang_up(&archiver->reader);
}

static void end(struct archiver *archiver)
{
    stop_reading(archiver);
    duty_end(&archiver->draft->duty);
    chore_drop(&archiver->draft->chore);
    archiver->draft = NULL;
}

void archiver_destroy(struct archiver *archiver)
{
    if (archiver->draft)
        end(archiver);
    reader_free(&archiver->reader);
    free(archiver);
}

/* Its servers must know of every drop before the task, as the extent will be said to lack those. */
static void read_from(struct archiver *archiver, uint64_t position)
{
    const struct task *task = &archiver->draft->duty.task;
    reader_stop(&archiver->reader);
    reader_start(&archiver->reader,
                 &(struct reader_plan){.query.from = position,
                                       .end = task->range.end,
                                       .version = task->id,
                                       .archived = archiver->server->archive->facts.end,
                                       .view = VIEW_KEPT});
}

static void begin(struct archiver *archiver, const struct task *task)
{
    struct draft *draft = archiver->draft = NEW(struct draft);
    draft->chore.destroy = destroy_draft;
    draft->packer.strip_bytes = archiver->server->options.strip_bytes;
    draft->packer.facts.range = task->range;
    draft->packer.facts.salt = task->id;
    duty_begin(&draft->duty, archiver->server, task);
    read_from(archiver, task->range.first);
}

static void read_chapter(struct archiver *archiver)
{
    struct draft *draft = archiver->draft;
    struct reader *reader = &archiver->reader;
    uint64_t before = reader->next;
    cutlog_status status = CUTLOG_OK;
    while (!draft->has_read_all && draft->weight < archiver->server->options.chapter_bytes &&
           status != CUTLOG_TIMEOUT && draft->duty.step == DUTY_WORKING) {
        cutlog_record record;
        struct error error;
        status = reader_next_section(reader, &record, &error);
        if (status == CUTLOG_OK) {
            vector_push(&draft->reading, reader->current);
            draft->bytes += slice_keep(reader->current.section.whole).size;
            draft->weight += reader->current.section.whole.size + SECTION_WEIGHT;
        } else if (status == CUTLOG_TRIMMED) {
            read_from(archiver, record.position);
        } else if (status < CUTLOG_END) {
            duty_fail(&draft->duty, error.message);
        }
        draft->has_read_all = status == CUTLOG_END;
    }
    if (reader->next != before)
        draft->duty.progress_at = reader->network->clock.now;
}

static bool run_pack(struct job *job, struct host *host, struct error *error)
{
    (void)host, (void)error;
    struct draft *draft = CHORE_OWNER(job, struct draft);
    if (draft->packing.count > 0)
        packer_add_chapter(&draft->packer, draft->packing.items, draft->packing.count);
    if (draft->step == ADDING_LAST)
        packer_merge_topics(&draft->packer);
    if (draft->step == ADDING_TABLES && draft->packer.chapters > 0)
        packer_finish(&draft->packer);
    draft->pages = packer_take_pages(&draft->packer);
    return true;
}

static void pack_chapter(struct archiver *archiver)
{
    struct draft *draft = archiver->draft;
    bool is_full =
        draft->bytes >= archiver->extent_bytes ||
        (archiver->kind == TASK_ARCHIVE && draft->packer.facts.topics_bytes >= TOPICS_BYTES_MAX);
    if (is_full && !draft->has_read_all)
        draft->packer.facts.range.end = archiver->reader.next;
    if (is_full || draft->has_read_all) {
        draft->has_read_all = true;
        draft->step = ADDING_LAST;
        stop_reading(archiver);
    }
    section_vector empty = draft->packing;
    draft->packing = draft->reading;
    draft->reading = empty;
    draft->weight = 0;
    chore_start(&draft->chore, archiver->server->host, LANE_COMPUTE, run_pack);
}

/* A trim may have overtaken us, and then the survey must see that there is garbage already. */
static void pack_tables(struct archiver *archiver)
{
    struct draft *draft = archiver->draft;
    const struct trims *trims = archiver->server->trims;
    vector_each (topic, &draft->packer.topics) {
        struct range range = topic->share.tally.range;
        bool is_overtaken =
            trims_next_left(trims, topic->name, range, VIEW_KEPT).first > range.first;
        topic->share.kept = is_overtaken ? UINT64_MAX : trims_count_kept(trims, topic->name, range);
    }
    draft->step = ADDING_TABLES;
    chore_start(&draft->chore, archiver->server->host, LANE_COMPUTE, run_pack);
}

/* False if they must wait. */
static bool send_pages(struct draft *draft)
{
    struct slice copies[PIECES_MAX];
    if (draft->pages.size > 0 && !duty_can_send(&draft->duty))
        return false;
    for (size_t piece = 0; piece < PIECES_MAX; piece++)
        copies[piece] = draft->pages;
    if (draft->pages.size > 0)
        duty_send(&draft->duty, copies);
    slice_release(&draft->pages);
    release_sections(&draft->packing);
    return true;
}

static void seal(struct draft *draft)
{
    struct extent_facts *facts = &draft->packer.facts;
    for (size_t piece = 0; piece < PIECES_MAX; piece++)
        facts->digests[piece] = facts->digest;
    duty_seal(&draft->duty, facts);
}

static void work(struct archiver *archiver)
{
    struct draft *draft = archiver->draft;
    read_chapter(archiver);
    if (draft->duty.step != DUTY_WORKING || draft->chore.is_busy || !send_pages(draft))
        return;
    if (draft->step == ADDING_TABLES) {
        seal(draft);
    } else if (draft->step == ADDING_LAST) {
        pack_tables(archiver);
    } else if (draft->has_read_all || draft->weight >= archiver->server->options.chapter_bytes) {
        pack_chapter(archiver);
        read_chapter(archiver);
    }
}

void archiver_advance(struct archiver *archiver)
{
    if (archiver->draft && !duty_advance(&archiver->draft->duty))
        end(archiver);
    const struct task *task = archiver->draft ? NULL : duty_find(archiver->server, archiver->kind);
    if (task) {
        begin(archiver, task);
        network_advance_again(archiver->server->network);
    }
    if (!archiver->draft || archiver->draft->duty.step != DUTY_WORKING)
        return;
    work(archiver);
    reader_advance(&archiver->reader);
}
