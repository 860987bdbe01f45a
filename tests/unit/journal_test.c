#include <errno.h>

#include "base/memory.h"
#include "runtime/journal_internal.h"
#include "tests/sim/fake_disk.h"
#include "tests/unit/test.h"

#define FILE_BYTES (4 * DISK_BLOCK)
#define FIRST_FILE "test-0000000001.journal"
#define SECOND_FILE "test-0000000002.journal"

enum { SECTOR = 512, ENTRIES_MAX = 32, SALT = 42 };

/* A journal whose entries are numbers, on a host that runs jobs when told to. */
struct rig {
    struct host host;
    struct fake_disk disk;
    VECTOR(struct job *) jobs;
    struct journal *journal;
    bool mirrors_bodies;
    struct {
        uint64_t location;
        size_t size;
    } appended[ENTRIES_MAX];
    u64_vector replayed, damaged;
    struct error error;
};

static void submit(struct host *host, enum lane lane, struct job *job)
{
    (void)lane;
    vector_push(&CONTAINER_OF(host, struct rig, host)->jobs, job);
}

/* Valid until the next call. */
static struct slice body_of(uint64_t number, size_t size)
{
    static uint8_t body[3 * DISK_BLOCK];
    return slice_borrow(memset(body, (int)number, size), size);
}

static bool are_equal(struct slice a, struct slice b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool collect(void *context, const struct journal_entry *entry, struct error *error)
{
    (void)error;
    struct rig *rig = context;
    uint64_t number;
    assert_int_equal(entry->head.size, sizeof number);
    memcpy(&number, entry->head.data, sizeof number);
    assert_in_range(number, 1, ENTRIES_MAX - 1);
    assert_int_equal(entry->type, number + 100);
    assert_int_equal(entry->location, rig->appended[number].location);
    assert_int_equal(entry->body.size, rig->appended[number].size);
    assert_int_equal(entry->is_damaged, !are_equal(entry->body, body_of(number, entry->body.size)));
    vector_push(&rig->replayed, number);
    if (entry->is_damaged)
        vector_push(&rig->damaged, number);
    return true;
}

static bool restart_with(struct rig *rig, bool everything)
{
    if (rig->journal)
        journal_destroy(rig->journal);
    rig->replayed.count = rig->damaged.count = rig->jobs.count = 0;
    rig->disk.changes_left = -1;
    struct slice state;
    struct journal_options options = {.name = "test",
                                      .salt = SALT,
                                      .lane = LANE_STORAGE,
                                      .file_bytes = FILE_BYTES,
                                      .write_bytes = DISK_BLOCK,
                                      .spares_max = 4,
                                      .mirrors_bodies = rig->mirrors_bodies};
    rig->journal = journal_open(&rig->host, &options, &state, &rig->error);
    if (!rig->journal)
        return false;
    slice_release(&state);
    return journal_replay(rig->journal, everything, collect, rig, &rig->error);
}

static bool restart(struct rig *rig)
{
    return restart_with(rig, false);
}

static void set_up_with(struct rig *rig, bool mirrors_bodies)
{
    *rig = (struct rig){.host = {.disk = &rig->disk.disk, .submit = submit},
                        .mirrors_bodies = mirrors_bodies};
    fake_disk_init(&rig->disk);
    assert_true(journal_create(&rig->disk.disk, "test", (struct slice){0}, &rig->error));
    assert_true(restart(rig));
}

static void set_up(struct rig *rig)
{
    set_up_with(rig, false);
}

static void tear_down(struct rig *rig)
{
    if (rig->journal)
        journal_destroy(rig->journal);
    fake_disk_free(&rig->disk);
    vector_free(&rig->jobs);
    vector_free(&rig->replayed);
    vector_free(&rig->damaged);
}

static bool run_jobs(struct rig *rig)
{
    for (journal_advance(rig->journal); rig->jobs.count > 0; journal_advance(rig->journal)) {
        struct job *job = rig->jobs.items[0];
        vector_shift(&rig->jobs);
        if (!job->run(job, &rig->host, &rig->error))
            return false;
        job->done(job);
    }
    return true;
}

static void append_body(struct rig *rig, uint64_t number, struct slice body)
{
    uint64_t location = journal_append(rig->journal, JOURNAL_URGENT, (uint32_t)number + 100,
                                       slice_borrow(&number, sizeof number), body);
    assert_true(location > journal_synced(rig->journal));
    rig->appended[number].location = location;
    rig->appended[number].size = body.size;
}

static bool write_entry(struct rig *rig, uint64_t number, size_t size)
{
    append_body(rig, number, body_of(number, size));
    return run_jobs(rig);
}

/* A block each, so four to a file. */
static void write_entries(struct rig *rig, uint64_t first, uint64_t last)
{
    for (uint64_t number = first; number <= last; number++)
        assert_true(write_entry(rig, number, 100));
}

/* Releases this file, or none if it is 0. */
static bool checkpoint(struct rig *rig, uint64_t replay_from, uint32_t file)
{
    journal_checkpoint(rig->journal, &(struct journal_checkpoint){.replay_from = replay_from,
                                                                  .end = journal_end(rig->journal),
                                                                  .release = {&file, file > 0}});
    return run_jobs(rig);
}

static void expect_replayed(const struct rig *rig, uint64_t first, uint64_t last)
{
    assert_int_equal(rig->replayed.count, last + 1 - first);
    for (size_t i = 0; i < rig->replayed.count; i++)
        assert_int_equal(rig->replayed.items[i], first + i);
}

static void expect_intact_after_restart(struct rig *rig, uint64_t first, uint64_t last)
{
    assert_true(restart(rig));
    expect_replayed(rig, first, last);
    assert_int_equal(rig->damaged.count, 0);
}

static void flip(struct rig *rig, const char *name, size_t offset)
{
    struct fake_file *file = fake_disk_file(&rig->disk, name);
    file->durable.items[offset] = file->data.items[offset] ^= (uint8_t)(1 << offset % 8);
}

static void truncate_file(struct rig *rig, const char *name, size_t size)
{
    struct fake_file *file = fake_disk_file(&rig->disk, name);
    file->data.count = file->durable.count = size;
}

static struct slice content_of(struct rig *rig, const char *name)
{
    const struct fake_file *file = fake_disk_file(&rig->disk, name);
    return slice_borrow(file->durable.items, file->durable.count);
}

static bool mend(struct rig *rig, uint64_t number)
{
    return journal_mend(&rig->disk.disk, "test", rig->appended[number].location,
                        body_of(number, rig->appended[number].size), &rig->error);
}

/* The entry whose body holds this location, or 0. */
static uint64_t entry_at(const struct rig *rig, uint64_t location)
{
    for (uint64_t number = 1; number < ENTRIES_MAX; number++)
        if (location - rig->appended[number].location < rig->appended[number].size)
            return number;
    return 0;
}

static void flip_each_byte(struct rig *rig, uint32_t file, uint64_t last)
{
    struct file_name name = journal_file_name("test", file);
    struct slice good = slice_keep(content_of(rig, name.text));
    for (size_t offset = 0; offset < good.size; offset++) {
        flip(rig, name.text, offset);
        assert_true(restart(rig));
        expect_replayed(rig, 1, last);

        uint64_t victim = rig->mirrors_bodies ? 0 : entry_at(rig, location_at(file, offset));
        assert_int_equal(rig->damaged.count, victim > 0);
        if (victim > 0) {
            assert_true(mend(rig, victim));
        } else if (!are_equal(content_of(rig, name.text), good)) {
            assert_int_equal(good.data[offset], 0); /* Only padding stays as it is. */
            flip(rig, name.text, offset);
        }
        assert_true(are_equal(content_of(rig, name.text), good));
    }
    slice_release(&good);
}

TEST(a_flipped_bit_in_any_byte_loses_no_entry_and_can_be_repaired)
{
    for (int mirrors = 0; mirrors < 2; mirrors++) {
        struct rig rig;
        set_up_with(&rig, mirrors);
        append_body(&rig, 1, body_of(1, 13));
        append_body(&rig, 2, body_of(2, 0));
        assert_true(write_entry(&rig, 3, 100));
        assert_true(write_entry(&rig, 4, DISK_BLOCK));
        assert_true(restart(&rig));
        append_body(&rig, 5, body_of(5, 21));
        assert_true(write_entry(&rig, 6, 100));
        flip_each_byte(&rig, 1, 6);
        flip_each_byte(&rig, 2, 6);
        tear_down(&rig);
    }
}

TEST(rot_between_restarts_never_adds_up)
{
    struct rig rig;
    struct random random = {1};
    set_up_with(&rig, true);
    assert_false(fake_disk_rot(&rig.disk, &random, "test-"));
    write_entries(&rig, 1, 6);
    for (int round = 0; round < 1000; round++) {
        assert_true(fake_disk_rot(&rig.disk, &random, "test"));
        expect_intact_after_restart(&rig, 1, 6);
    }
    tear_down(&rig);
}

TEST(a_write_of_any_size_is_replayed_and_a_small_one_takes_one_block)
{
    for (size_t size = 0; size < 3 * DISK_BLOCK; size += 7) {
        struct rig rig;
        set_up_with(&rig, size % 2);
        append_body(&rig, 1, body_of(1, 8));
        assert_true(write_entry(&rig, 2, size));
        assert_true(size > 1900 || journal_synced(rig.journal) == location_at(1, DISK_BLOCK));
        expect_intact_after_restart(&rig, 1, 2);
        tear_down(&rig);
    }
}

/* The last write is a block of two entries, in a recycled file. An outline takes the first or
 * last sector, or four with mirrored bodies. */
static void tear_last_block(bool mirrors_bodies, unsigned kept_sectors)
{
    struct rig rig;
    set_up_with(&rig, mirrors_bodies);
    write_entries(&rig, 1, 8);
    assert_true(checkpoint(&rig, location_at(2, 0), 1));
    struct slice stale = slice_keep(content_of(&rig, FIRST_FILE));
    append_body(&rig, 9, body_of(9, 40));
    assert_true(write_entry(&rig, 10, 1600));
    struct fake_file *file = fake_disk_file(&rig.disk, "test-0000000003.journal");
    for (size_t at = 0; at < DISK_BLOCK; at += SECTOR)
        if (!(kept_sectors >> at / SECTOR & 1))
            memcpy(file->data.items + at, stale.data + at, SECTOR);
    slice_release(&stale);

    unsigned front = mirrors_bodies ? 0x0f : 0x01, back = mirrors_bodies ? 0xf0 : 0x80;
    bool survives = (kept_sectors & front) == front || (kept_sectors & back) == back;
    assert_true(restart(&rig));
    uint64_t last = vector_last(&rig.replayed);
    assert_int_equal(last, survives ? 10 : 8);
    assert_true(!mirrors_bodies || rig.damaged.count == 0);
    vector_each (number, &rig.damaged)
        assert_true(mend(&rig, *number));
    write_entries(&rig, last + 1, 12);
    expect_intact_after_restart(&rig, 5, 12);
    tear_down(&rig);
}

TEST(any_subset_of_the_sectors_of_the_last_write_is_survived)
{
    for (unsigned kept_sectors = 0; kept_sectors < 256; kept_sectors++) {
        tear_last_block(false, kept_sectors);
        tear_last_block(true, kept_sectors);
    }
}

TEST(a_torn_write_that_is_kept_can_be_mended_and_then_survives_rot)
{
    size_t absent = 0, damaged = 0;
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct rig rig;
        struct random random = {seed};
        set_up(&rig);
        write_entries(&rig, 1, 2);
        rig.disk.changes_left = 1; /* The write, but not its sync. */
        assert_false(write_entry(&rig, 3, 2 * DISK_BLOCK));
        fake_disk_cut_power(&rig.disk, &random);
        assert_true(restart(&rig));
        uint64_t last = rig.replayed.count;
        assert_in_range(last, 2, 3);
        absent += last == 2;
        damaged += rig.damaged.count;
        assert_true(rig.damaged.count == 0 || mend(&rig, 3));

        write_entries(&rig, last + 1, 9);
        expect_intact_after_restart(&rig, 1, 9);
        assert_true(fake_disk_rot(&rig.disk, &random, FIRST_FILE));
        assert_true(restart(&rig));
        expect_replayed(&rig, 1, 9);
        tear_down(&rig);
    }
    assert_true(absent > 0 && damaged > 0 && absent + damaged < 300);
}

TEST(a_write_with_neither_outline_is_damage_unless_it_is_the_last)
{
    const size_t header = sizeof(struct write_header), trailer = DISK_BLOCK - header;
    const size_t pairs[][2] = {{0, trailer}, {header, trailer - 1}};
    for (size_t i = 0; i < 6 * LENGTH(pairs); i++) {
        struct rig rig;
        set_up(&rig);
        write_entries(&rig, 1, 6);
        size_t write = i / LENGTH(pairs);
        const char *name = write < 4 ? FIRST_FILE : SECOND_FILE;
        flip(&rig, name, write % 4 * DISK_BLOCK + pairs[i % LENGTH(pairs)][0]);
        flip(&rig, name, write % 4 * DISK_BLOCK + pairs[i % LENGTH(pairs)][1]);
        if (write == 5) {
            expect_intact_after_restart(&rig, 1, 5);
        } else {
            flip(&rig, SECOND_FILE, DISK_BLOCK); /* A trailer alone proves a later write. */
            assert_false(restart(&rig));
            assert_int_equal(rig.error.code, ERROR_DAMAGED);
            assert_contains(rig.error.message, name);
        }
        tear_down(&rig);
    }
}

/* Restarts after a tear that leaves of the last write only its second block, which is part of a
 * record and has a header at `offset`. */
static bool survives_forgery(size_t offset, uint64_t salt, uint64_t location)
{
    struct rig rig;
    set_up(&rig);
    write_entries(&rig, 1, 1);
    struct write_header forged = {.salt = salt, .location = location, .size = sizeof forged};
    forged.checksum = write_header_checksum(&forged);
    uint8_t body[2 * DISK_BLOCK] = {0};
    size_t lead = location_offset(rig.appended[1].location);
    memcpy(body + DISK_BLOCK - lead + offset, &forged, sizeof forged);
    append_body(&rig, 2, slice_borrow(body, sizeof body));
    assert_true(run_jobs(&rig));
    flip(&rig, FIRST_FILE, DISK_BLOCK);
    truncate_file(&rig, FIRST_FILE, 3 * DISK_BLOCK);
    bool survives = restart(&rig);
    tear_down(&rig);
    return survives;
}

TEST(a_record_needs_both_the_salt_and_its_place_to_pose_as_a_header_or_trailer)
{
    const size_t offsets[] = {0, DISK_BLOCK - sizeof(struct write_header)};
    uint64_t place = location_at(1, 2 * DISK_BLOCK);
    for (size_t i = 0; i < LENGTH(offsets); i++) {
        assert_true(survives_forgery(offsets[i], SALT + 1, place));
        assert_true(survives_forgery(offsets[i], SALT, place + DISK_BLOCK));
        assert_false(survives_forgery(offsets[i], SALT, place));
    }
}

/* Writes over three files, one of them recycled, until something fails. Returns the last entry
 * that was synced. */
static uint64_t write_until_failure(struct rig *rig)
{
    for (uint64_t number = 1; number <= 10; number++)
        if (!write_entry(rig, number, 600) ||
            (number == 6 && !checkpoint(rig, location_at(2, 0), 1)))
            return number - (journal_synced(rig->journal) < rig->appended[number].location);
    return 10;
}

/* Returns whether the work was long enough to meet the failure. */
static bool fail_after(int changes, int syncs, uint64_t seed)
{
    struct rig rig;
    set_up(&rig);
    rig.disk.changes_left = changes;
    rig.disk.syncs_left = syncs;
    rig.disk.random.state = seed;
    uint64_t synced = write_until_failure(&rig);
    bool has_failed = rig.disk.has_failed;
    assert_int_equal(has_failed, synced < 10);
    rig.disk.syncs_left = -1;
    if (seed % 2)
        fake_disk_cut_power(&rig.disk, &rig.disk.random);

    assert_true(restart(&rig));
    uint64_t last = rig.replayed.count > 0 ? vector_last(&rig.replayed) : 0;
    assert_in_range(last, synced, synced + 1);
    expect_replayed(&rig, last > 0 && rig.replayed.items[0] == 5 ? 5 : 1, last);
    vector_each (number, &rig.damaged)
        assert_true(*number > synced);
    tear_down(&rig);
    return has_failed;
}

TEST(failing_the_nth_change_or_sync_loses_nothing_that_was_synced)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        int changes = 0, syncs = 0;
        while (fail_after(changes, -1, seed))
            changes++;
        while (fail_after(-1, syncs, seed))
            syncs++;
        assert_true(changes > 20 && syncs > 10);
    }
}

TEST(mending_extends_a_short_file_and_ignores_a_missing_one)
{
    struct rig rig;
    set_up(&rig);
    assert_true(write_entry(&rig, 1, 2 * DISK_BLOCK));
    truncate_file(&rig, FIRST_FILE, SECTOR);
    assert_true(mend(&rig, 1));
    fake_disk_cut_power(&rig.disk, &(struct random){0});
    expect_intact_after_restart(&rig, 1, 1);

    rig.disk.syncs_left = 0;
    assert_false(mend(&rig, 1));
    assert_int_equal(rig.disk.disk.remove(&rig.disk.disk, FIRST_FILE), 0);
    assert_true(mend(&rig, 1));
    assert_null(fake_disk_file(&rig.disk, FIRST_FILE));
    tear_down(&rig);
}

static int64_t fail_to_read(struct disk *disk, int file, void *data, size_t size, uint64_t offset)
{
    (void)disk, (void)file, (void)offset;
    memset(data, 0xff, size);
    return -EIO;
}

TEST(mending_takes_an_unreadable_block_as_zeros)
{
    struct rig rig;
    set_up(&rig);
    write_entries(&rig, 1, 1);
    rig.disk.disk.read = fail_to_read;
    assert_true(mend(&rig, 1));
    uint8_t block[DISK_BLOCK] = {0};
    memset(block + location_offset(rig.appended[1].location), 1, rig.appended[1].size);
    assert_true(are_equal(content_of(&rig, FIRST_FILE), slice_borrow(block, sizeof block)));
    tear_down(&rig);
}

static void fill_disk(struct rig *rig, uint64_t reserve_size)
{
    struct disk *disk = &rig->disk.disk;
    rig->disk.capacity = MIB;
    if (reserve_size > 0) {
        int reserve = disk->open(disk, DISK_RESERVE_FILE, DISK_CREATE);
        assert_int_equal(disk->allocate(disk, reserve, MIB), -ENOSPC);
        assert_int_equal(disk->allocate(disk, reserve, reserve_size), 0);
    }
    struct disk_space space;
    assert_int_equal(disk->space(disk, &space), 0);
    rig->disk.foreign += space.free;
}

TEST(a_full_disk_costs_the_reserve_and_then_fails_writes)
{
    struct rig rig;
    set_up(&rig);
    fill_disk(&rig, 2 * DISK_BLOCK);
    assert_true(checkpoint(&rig, 0, 0));
    assert_null(fake_disk_file(&rig.disk, DISK_RESERVE_FILE));

    fill_disk(&rig, 2 * DISK_BLOCK);
    write_entries(&rig, 1, 2);
    assert_null(fake_disk_file(&rig.disk, DISK_RESERVE_FILE));
    assert_false(write_entry(&rig, 3, 100));
    assert_contains(rig.error.message, strerror(ENOSPC));
    expect_intact_after_restart(&rig, 1, 2);
    tear_down(&rig);
}

/* As if another thread had just deleted the reserve. */
static int find_room_too_late(struct disk *disk, const char *name)
{
    (void)name;
    CONTAINER_OF(disk, struct fake_disk, disk)->foreign = 0;
    return -ENOENT;
}

TEST(a_write_is_tried_again_even_if_the_reserve_is_already_gone)
{
    struct rig rig;
    set_up(&rig);
    fill_disk(&rig, 0);
    rig.disk.disk.remove = find_room_too_late;
    write_entries(&rig, 1, 1);
    assert_true(rig.disk.has_failed);
    tear_down(&rig);
}

TEST(a_full_disk_does_not_stop_the_replay_of_a_short_file)
{
    struct rig rig;
    set_up(&rig);
    assert_true(write_entry(&rig, 1, 2 * DISK_BLOCK));
    truncate_file(&rig, FIRST_FILE, DISK_BLOCK);
    fill_disk(&rig, 0);
    assert_true(restart(&rig));
    assert_int_equal(rig.damaged.count, 1);
    assert_false(mend(&rig, 1));
    tear_down(&rig);
}

TEST(spares_are_dropped_on_request_and_kept_again_later)
{
    struct rig rig;
    set_up(&rig);
    write_entries(&rig, 1, 9);
    assert_true(checkpoint(&rig, location_at(2, 0), 1));
    journal_drop_spares(rig.journal);
    journal_drop_spares(rig.journal);
    assert_true(run_jobs(&rig));
    assert_null(fake_disk_file(&rig.disk, FIRST_FILE));
    assert_true(checkpoint(&rig, location_at(3, 0), 2));
    assert_non_null(fake_disk_file(&rig.disk, SECOND_FILE));
    tear_down(&rig);
}

TEST(a_journal_is_busy_from_the_submission_of_a_write_until_its_sync)
{
    struct rig rig;
    set_up(&rig);
    append_body(&rig, 1, body_of(1, 8));
    assert_int_equal(journal_busy_since(rig.journal), NEVER);
    rig.host.network.clock.now = SECOND;
    journal_advance(rig.journal);
    rig.host.network.clock.now = 2 * SECOND;
    assert_int_equal(journal_busy_since(rig.journal), SECOND);
    assert_true(run_jobs(&rig));
    assert_int_equal(journal_busy_since(rig.journal), NEVER);
    tear_down(&rig);
}

TEST(the_first_state_survives_a_flipped_bit_in_any_byte_of_its_checked_file)
{
    struct rig rig;
    set_up(&rig);
    struct slice first = body_of(7, 21), loaded;
    struct journal_options options = {.name = "other"};
    const char *name = "other.checkpoint";
    assert_true(journal_create(&rig.disk.disk, options.name, first, &rig.error));
    size_t size = content_of(&rig, name).size;
    /* The flips are not undone, so each load must also restore the other copy. */
    for (size_t offset = 0; offset < size; offset++) {
        flip(&rig, name, offset);
        struct journal *journal = journal_open(&rig.host, &options, &loaded, &rig.error);
        assert_non_null(journal);
        assert_true(are_equal(loaded, first) && (uintptr_t)loaded.data % 8 == 0);
        slice_release(&loaded);
        journal_destroy(journal);
    }
    flip(&rig, name, 20);
    flip(&rig, name, size / 2 + 20);
    assert_false(disk_load_checked(&rig.disk.disk, name, &loaded, &rig.error));
    assert_int_equal(rig.error.code, ERROR_DAMAGED);
    tear_down(&rig);
}

TEST(a_missing_file_is_noticed)
{
    const char *const names[] = {FIRST_FILE, SECOND_FILE, "test-0000000003.journal",
                                 "test-0000000004.journal"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        struct rig rig;
        set_up(&rig);
        write_entries(&rig, 1, 10);
        assert_true(checkpoint(&rig, location_at(2, 0), 0));
        write_entries(&rig, 11, 13);
        assert_int_equal(rig.disk.disk.remove(&rig.disk.disk, names[i]), 0);
        assert_false(restart(&rig));
        assert_contains(rig.error.message, names[i]);
        tear_down(&rig);
    }
}

TEST(what_a_recycled_file_held_before_is_not_replayed)
{
    struct rig rig;
    set_up(&rig);
    write_entries(&rig, 1, 8);
    assert_true(checkpoint(&rig, location_at(2, 0), 1));
    write_entries(&rig, 9, 9);
    assert_null(fake_disk_file(&rig.disk, FIRST_FILE));
    assert_int_equal(fake_disk_file(&rig.disk, "test-0000000003.journal")->data.count, FILE_BYTES);
    assert_true(restart_with(&rig, true));
    expect_replayed(&rig, 5, 9);
    tear_down(&rig);
}

TEST(a_power_cut_at_each_step_of_a_checkpoint_loses_nothing)
{
    for (int round = 0; round < 300; round++) {
        struct rig rig;
        set_up(&rig);
        write_entries(&rig, 1, 8);
        rig.disk.changes_left = round % 15;
        assert_false(checkpoint(&rig, location_at(2, 0), 1) && write_entry(&rig, 9, 100));
        fake_disk_cut_power(&rig.disk, &(struct random){(uint64_t)round});
        assert_true(restart(&rig));
        assert_in_range(vector_last(&rig.replayed), 8, 9);
        expect_replayed(&rig, rig.replayed.items[0] == 1 ? 1 : 5, vector_last(&rig.replayed));
        tear_down(&rig);
    }
}

TEST(an_empty_entry_just_before_a_checkpoint_is_not_replayed)
{
    struct rig rig;
    set_up(&rig);
    assert_true(write_entry(&rig, 1, 0));
    assert_true(checkpoint(&rig, journal_end(rig.journal), 0));
    assert_true(write_entry(&rig, 2, 0));
    assert_true(restart(&rig));
    expect_replayed(&rig, 2, 2);
    tear_down(&rig);
}

TEST(replay_never_moves_back_among_released_files)
{
    struct rig rig;
    set_up(&rig);
    write_entries(&rig, 1, 12);
    assert_true(checkpoint(&rig, location_at(3, 0), 2));
    write_entries(&rig, 13, 13);
    assert_true(checkpoint(&rig, location_at(1, 0), 0));
    assert_true(restart(&rig));
    expect_replayed(&rig, 9, 13);
    tear_down(&rig);
}

RUN_TESTS(
    cmocka_unit_test(a_flipped_bit_in_any_byte_loses_no_entry_and_can_be_repaired),
    cmocka_unit_test(rot_between_restarts_never_adds_up),
    cmocka_unit_test(a_write_of_any_size_is_replayed_and_a_small_one_takes_one_block),
    cmocka_unit_test(any_subset_of_the_sectors_of_the_last_write_is_survived),
    cmocka_unit_test(a_torn_write_that_is_kept_can_be_mended_and_then_survives_rot),
    cmocka_unit_test(a_write_with_neither_outline_is_damage_unless_it_is_the_last),
    cmocka_unit_test(a_record_needs_both_the_salt_and_its_place_to_pose_as_a_header_or_trailer),
    cmocka_unit_test(failing_the_nth_change_or_sync_loses_nothing_that_was_synced),
    cmocka_unit_test(mending_extends_a_short_file_and_ignores_a_missing_one),
    cmocka_unit_test(mending_takes_an_unreadable_block_as_zeros),
    cmocka_unit_test(a_full_disk_costs_the_reserve_and_then_fails_writes),
    cmocka_unit_test(a_write_is_tried_again_even_if_the_reserve_is_already_gone),
    cmocka_unit_test(a_full_disk_does_not_stop_the_replay_of_a_short_file),
    cmocka_unit_test(spares_are_dropped_on_request_and_kept_again_later),
    cmocka_unit_test(a_journal_is_busy_from_the_submission_of_a_write_until_its_sync),
    cmocka_unit_test(the_first_state_survives_a_flipped_bit_in_any_byte_of_its_checked_file),
    cmocka_unit_test(a_missing_file_is_noticed),
    cmocka_unit_test(what_a_recycled_file_held_before_is_not_replayed),
    cmocka_unit_test(a_power_cut_at_each_step_of_a_checkpoint_loses_nothing),
    cmocka_unit_test(an_empty_entry_just_before_a_checkpoint_is_not_replayed),
    cmocka_unit_test(replay_never_moves_back_among_released_files))
