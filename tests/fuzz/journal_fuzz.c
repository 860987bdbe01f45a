/* Opens and replays a journal from a fake disk. An input is a plan, a checkpoint's content, and
 * the blocks of two files. It has only the ends of each block, since the middle is mostly padding.
 */
#include "base/check.h"
#include "base/checksum.h"
#include "base/memory.h"
#include "runtime/journal_internal.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/fake_disk.h"

#define NAME "fuzz"
#define SALT UINT64_C(0x5a17)

enum { END_BYTES = 192, FILES = 2 };

struct plan {
    uint8_t flags, newest, checkpoint_size;
    uint8_t blocks[FILES];
    uint8_t lacking[FILES]; /* Each file is cut short by 32 times this. */
};

enum {
    REPLAYS_EVERYTHING = 1,
    KEEPS_OUTLINE_CHECKSUMS = 2,
    HAS_RAW_CHECKPOINT =
        4, /* The content is both halves of the checked file, with their headers. */
};

struct rig {
    struct host host;
    struct fake_disk disk;
    struct error error;
};

static void run_at_once(struct host *host, enum lane lane, struct job *job)
{
    (void)lane;
    CHECK(job->run(job, host, &CONTAINER_OF(host, struct rig, host)->error));
    job->done(job);
}

static void set_up(struct rig *rig)
{
    *rig = (struct rig){.host = {.disk = &rig->disk.disk, .submit = run_at_once}};
    fake_disk_init(&rig->disk);
    rig->disk.capacity = MIB;
}

static bool digest(void *context, const struct journal_entry *entry, struct error *error)
{
    (void)error;
    /* The checksum is assembly, which the sanitizer does not watch. It does watch a copy. */
    byte_vector bytes = {0};
    append_bytes(&bytes, &entry->location, sizeof entry->location);
    append_bytes(&bytes, &entry->is_damaged, sizeof entry->is_damaged);
    append_bytes(&bytes, entry->head.data, entry->head.size);
    append_bytes(&bytes, entry->body.data, entry->body.size);
    uint32_t *sum = context;
    *sum = checksum(*sum, bytes.items, bytes.count);
    vector_free(&bytes);
    return true;
}

/* NULL on failure. */
static struct journal *recover(struct rig *rig, bool everything, bool mirrors_bodies, uint32_t *sum)
{
    struct journal_options options = {.name = NAME,
                                      .salt = SALT,
                                      .file_bytes = 2 * DISK_BLOCK,
                                      .write_bytes = 2 * DISK_BLOCK,
                                      .mirrors_bodies = mirrors_bodies};
    struct slice state;
    struct journal *journal = journal_open(&rig->host, &options, &state, &rig->error);
    if (!journal)
        return NULL;
    slice_release(&state);
    if (journal_replay(journal, everything, digest, sum, &rig->error))
        return journal;
    journal_destroy(journal);
    return NULL;
}

static void repair_header(byte_vector *file, size_t offset, struct plan plan)
{
    struct write_header header;
    memcpy(&header, file->items + offset, sizeof header);
    if (header.salt != SALT)
        return;
    size_t start = location_offset(header.location);
    if (!(plan.flags & KEEPS_OUTLINE_CHECKSUMS) &&
        start + write_padded_size(&header) <= file->count)
        header.outline_checksum =
            checksum(0, file->items + start + write_outline_offset(&header), header.outline_size);
    header.checksum = write_header_checksum(&header);
    memcpy(file->items + offset, &header, sizeof header);
}

/* Appends `size` bytes: the next `wanted` of the input, as far as it has them, and then zeros. */
static void take(struct slice *input, size_t wanted, size_t size, byte_vector *bytes)
{
    static const uint8_t zeros[DISK_BLOCK];
    size_t taken = MIN(wanted, input->size);
    append_bytes(bytes, input->data, taken);
    append_bytes(bytes, zeros, size - taken);
    *input = slice_part(*input, taken, input->size - taken);
}

static void save(struct rig *rig, struct file_name name, struct slice content)
{
    CHECK(disk_save(&rig->disk.disk, name.text, &content, content.size > 0, &rig->error));
}

static void save_checkpoint(struct rig *rig, struct plan plan, struct slice *input)
{
    struct file_name name = journal_checkpoint_name(NAME);
    byte_vector bytes = {0};
    if (plan.flags & HAS_RAW_CHECKPOINT) {
        take(input, plan.checkpoint_size / 2, DISK_BLOCK, &bytes);
        take(input, plan.checkpoint_size / 2, DISK_BLOCK, &bytes);
        save(rig, name, slice_borrow(bytes.items, bytes.count));
    } else {
        take(input, plan.checkpoint_size, plan.checkpoint_size, &bytes);
        CHECK(disk_save_checked(&rig->disk.disk, name.text, slice_borrow(bytes.items, bytes.count),
                                &rig->error));
    }
    vector_free(&bytes);
}

static void save_file(struct rig *rig, struct plan plan, uint32_t index, struct slice *input)
{
    byte_vector file = {0};
    for (size_t i = 0; i < plan.blocks[index] && input->size > 0; i++) {
        take(input, END_BYTES, DISK_BLOCK - END_BYTES, &file);
        take(input, END_BYTES, END_BYTES, &file);
    }
    for (size_t block = 0; block < file.count; block += DISK_BLOCK) {
        repair_header(&file, block, plan);
        repair_header(&file, block + DISK_BLOCK - sizeof(struct write_header), plan);
    }
    size_t size = file.count - MIN(file.count, plan.lacking[index] * (size_t)32);
    if (file.count > 0)
        save(rig, journal_file_name(NAME, index + 1), slice_borrow(file.items, size));
    vector_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct plan plan;
    if (size < sizeof plan)
        return 0;
    memcpy(&plan, data, sizeof plan);
    struct slice input = slice_borrow(data + sizeof plan, size - sizeof plan);
    struct rig rig;
    set_up(&rig);
    save(&rig, journal_marker_name(NAME, plan.newest), (struct slice){0});
    save_checkpoint(&rig, plan, &input);
    for (uint32_t i = 0; i < FILES; i++)
        save_file(&rig, plan, i, &input);

    /* What one replay repairs must not change what the next one sees. */
    uint32_t first = 0, second = 0;
    struct journal *journal = recover(&rig, plan.flags & REPLAYS_EVERYTHING, false, &first);
    if (journal) {
        journal_destroy(journal);
        journal = recover(&rig, plan.flags & REPLAYS_EVERYTHING, false, &second);
        CHECK(journal && first == second);
        journal_destroy(journal);
    }
    fake_disk_free(&rig.disk);
    return 0;
}

/* Two blocks with a write each, and then one write of two blocks in the next file. */
static void write_journal(struct rig *rig, bool mirrors_bodies, bool checkpoints)
{
    static const uint8_t zeros[DISK_BLOCK];
    struct slice head = slice_borrow("the head", 8), body = slice_borrow("a body", 6);
    uint32_t sum = 0;
    CHECK(journal_create(&rig->disk.disk, NAME, body, &rig->error));
    struct journal *journal = recover(rig, false, mirrors_bodies, &sum);
    CHECK(journal);
    for (uint32_t write = 0; write < 3; write++) {
        journal_append(journal, JOURNAL_URGENT, write, head, body);
        size_t size = write == 2 && !mirrors_bodies ? sizeof zeros : 0;
        journal_append(journal, JOURNAL_URGENT, write, head, slice_borrow(zeros, size));
        journal_advance(journal);
    }
    if (checkpoints) {
        journal_checkpoint(
            journal, &(struct journal_checkpoint){body, location_at(2, 0), journal_end(journal)});
        journal_advance(journal);
    }
    journal_destroy(journal);
}

static void add_seed(bool mirrors_bodies, bool checkpoints, uint8_t flags)
{
    struct rig rig;
    set_up(&rig);
    write_journal(&rig, mirrors_bodies, checkpoints);
    struct slice checkpoint;
    CHECK(disk_load_checked(&rig.disk.disk, journal_checkpoint_name(NAME).text, &checkpoint,
                            &rig.error));
    struct plan plan = {flags, FILES, (uint8_t)checkpoint.size};
    byte_vector input = {0};
    append_bytes(&input, &plan, sizeof plan);
    append_bytes(&input, checkpoint.data, checkpoint.size);
    for (uint32_t i = 0; i < FILES; i++) {
        const byte_vector *file =
            &fake_disk_file(&rig.disk, journal_file_name(NAME, i + 1).text)->data;
        for (size_t block = 0; block < file->count; block += DISK_BLOCK, plan.blocks[i]++) {
            append_bytes(&input, file->items + block, END_BYTES);
            append_bytes(&input, file->items + block + DISK_BLOCK - END_BYTES, END_BYTES);
        }
    }
    memcpy(input.items, &plan, sizeof plan);
    fuzz_add_seed(&input);
    vector_free(&input);
    slice_release(&checkpoint);
    fake_disk_free(&rig.disk);
}

void fuzz_make_seeds(void)
{
    for (unsigned variant = 0; variant < 8; variant++)
        add_seed(variant & 1, variant & 2,
                 variant & 4 ? REPLAYS_EVERYTHING | KEEPS_OUTLINE_CHECKSUMS : 0);
}
