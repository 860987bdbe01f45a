#include "base/memory.h"
#include "runtime/journal.h"
#include "tests/sim/fake_disk.h"
#include "tests/unit/test.h"

#define FILE_BYTES (4 * DISK_BLOCK)

/* A journal whose entries are numbers, on a host that runs jobs when told to. */
struct rig {
    struct host host;
    struct fake_disk disk;
    VECTOR(struct job *) jobs;
    struct journal *journal;
    u64_vector replayed;
    struct error error;
};

static void submit(struct host *host, enum lane lane, struct job *job)
{
    (void)lane;
    vector_push(&CONTAINER_OF(host, struct rig, host)->jobs, job);
}

static bool collect(void *context, const struct journal_entry *entry, struct error *error)
{
    (void)error;
    uint64_t number;
    memcpy(&number, entry->head.data, sizeof number);
    vector_push(&((struct rig *)context)->replayed, number);
    return true;
}

static bool restart_with(struct rig *rig, bool everything)
{
    if (rig->journal)
        journal_destroy(rig->journal);
    rig->replayed.count = rig->jobs.count = 0;
    rig->disk.changes_left = -1;
    struct slice state;
    struct journal_options options = {"test", 42, LANE_STORAGE, FILE_BYTES, DISK_BLOCK, 4};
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

static void set_up(struct rig *rig)
{
    *rig = (struct rig){.host = {.disk = &rig->disk.disk, .submit = submit}};
    fake_disk_init(&rig->disk);
    assert_true(journal_create(&rig->disk.disk, "test", &rig->error));
    assert_true(restart(rig));
}

static void tear_down(struct rig *rig)
{
    if (rig->journal)
        journal_destroy(rig->journal);
    fake_disk_free(&rig->disk);
    vector_free(&rig->jobs);
    vector_free(&rig->replayed);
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

static bool write_entry(struct rig *rig, uint64_t number, size_t size)
{
    static uint8_t body[3 * DISK_BLOCK];
    memset(body, (int)number, size);
    uint64_t location =
        journal_append(rig->journal, JOURNAL_URGENT, 1, slice_borrow(&number, sizeof number),
                       slice_borrow(body, size));
    assert_true(location > journal_synced(rig->journal));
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

TEST(a_torn_write_is_whole_or_absent_and_the_journal_goes_on)
{
    size_t survived = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct rig rig;
        set_up(&rig);
        write_entries(&rig, 1, 2);
        rig.disk.changes_left = 1; /* The write, but not its sync. */
        assert_false(write_entry(&rig, 3, 2 * DISK_BLOCK));
        fake_disk_cut_power(&rig.disk, &(struct random){seed});
        assert_true(restart(&rig));
        uint64_t last = rig.replayed.count;
        assert_in_range(last, 2, 3);
        survived += last == 3;

        write_entries(&rig, last + 1, 9);
        assert_true(restart(&rig));
        expect_replayed(&rig, 1, 9);
        tear_down(&rig);
    }
    assert_in_range(survived, 1, 199);
}

TEST(damage_before_the_last_write_is_never_taken_for_a_torn_tail)
{
    const struct {
        const char *file;
        size_t offset;
    } flips[] = {{"test-0000000002.journal", 0},
                 {"test-0000000002.journal", 33},
                 {"test-0000000002.journal", 90},
                 {"test-0000000001.journal", 3 * DISK_BLOCK + 90},
                 {"test.checkpoint", 20}};
    for (size_t i = 0; i < LENGTH(flips); i++) {
        struct rig rig;
        set_up(&rig);
        write_entries(&rig, 1, 6);
        fake_disk_file(&rig.disk, flips[i].file)->data.items[flips[i].offset] ^= 1;
        assert_false(restart(&rig));
        assert_int_equal(rig.error.code, ERROR_DAMAGED);
        assert_contains(rig.error.message, flips[i].file);
        tear_down(&rig);
    }
}

TEST(a_missing_file_is_noticed)
{
    const char *const names[] = {"test-0000000001.journal", "test-0000000002.journal",
                                 "test-0000000003.journal", "test-0000000004.journal"};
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
    assert_null(fake_disk_file(&rig.disk, "test-0000000001.journal"));
    assert_int_equal(fake_disk_file(&rig.disk, "test-0000000003.journal")->data.count, FILE_BYTES);
    assert_true(restart_with(&rig, true));
    expect_replayed(&rig, 5, 9);
    tear_down(&rig);
}

TEST(a_power_cut_at_each_step_of_a_checkpoint_loses_nothing)
{
    for (int round = 0; round < 200; round++) {
        struct rig rig;
        set_up(&rig);
        write_entries(&rig, 1, 8);
        rig.disk.changes_left = round % 10;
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

RUN_TESTS(cmocka_unit_test(a_torn_write_is_whole_or_absent_and_the_journal_goes_on),
          cmocka_unit_test(damage_before_the_last_write_is_never_taken_for_a_torn_tail),
          cmocka_unit_test(a_missing_file_is_noticed),
          cmocka_unit_test(what_a_recycled_file_held_before_is_not_replayed),
          cmocka_unit_test(a_power_cut_at_each_step_of_a_checkpoint_loses_nothing),
          cmocka_unit_test(an_empty_entry_just_before_a_checkpoint_is_not_replayed),
          cmocka_unit_test(replay_never_moves_back_among_released_files))
