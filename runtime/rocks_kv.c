#include "runtime/rocks_kv.h"

#include <errno.h>
#include <rocksdb/c.h>
#include <unistd.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/memory.h"

#define MEMTABLE_BYTES (8 * MIB)
#define CACHE_BYTES (8 * MIB)

enum { OPEN_FILES_MAX = 256, LOG_WARNINGS = 2 };
enum { CHECKSUM_XXH3 = 4, BLOOM_BITS = 10 };

struct rocks_kv {
    struct kv kv;
    rocksdb_t *db;
    rocksdb_writebatch_t *staged;
    char *root_file; /* Without it, the directory holds no database. */
};

struct kv_cursor {
    struct kv *kv;
    const rocksdb_snapshot_t *snapshot;
    rocksdb_iterator_t *iterator; /* Made when it is first needed. */
    rocksdb_pinnableslice_t *found;
    rocksdb_readoptions_t *options;
    struct slice limit;
    char *failure;
};

static struct rocks_kv *rocks(struct kv *kv)
{
    return CONTAINER_OF(kv, struct rocks_kv, kv);
}

static bool succeeded(struct kv *kv, char *failure, struct error *error)
{
    if (!failure)
        return true;
    bool is_discarded = (strstr(failure, "Corruption") || strstr(failure, strerror(ENOENT))) &&
                        unlink(rocks(kv)->root_file) == 0;
    error_set(error, is_discarded ? ERROR_DAMAGED : ERROR_UNAVAILABLE, "the index failed%s: %s",
              is_discarded ? ", and will be rebuilt when it is next opened" : "", failure);
    rocksdb_free(failure);
    return false;
}

static void put(struct kv *kv, struct slice key, struct slice value)
{
    rocksdb_writebatch_put(rocks(kv)->staged, (const char *)key.data, key.size,
                           (const char *)value.data, value.size);
}

static void remove_key(struct kv *kv, struct slice key)
{
    rocksdb_writebatch_delete(rocks(kv)->staged, (const char *)key.data, key.size);
}

static void remove_range(struct kv *kv, struct slice first, struct slice limit)
{
    rocksdb_writebatch_delete_range(rocks(kv)->staged, (const char *)first.data, first.size,
                                    (const char *)limit.data, limit.size);
}

static bool commit(struct kv *kv, struct error *error)
{
    char *failure = NULL;
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_disable_WAL(options, 1);
    rocksdb_writeoptions_set_memtable_insert_hint_per_batch(options, 1);
    rocksdb_write(rocks(kv)->db, options, rocks(kv)->staged, &failure);
    rocksdb_writeoptions_destroy(options);
    rocksdb_writebatch_clear(rocks(kv)->staged);
    return succeeded(kv, failure, error);
}

static bool flush(struct kv *kv, struct error *error)
{
    char *failure = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flush(rocks(kv)->db, options, &failure);
    rocksdb_flushoptions_destroy(options);
    return succeeded(kv, failure, error);
}

static void reclaim(struct kv *kv, struct slice first, struct slice limit)
{
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, 0);
    rocksdb_compact_range_opt(rocks(kv)->db, options, (const char *)first.data, first.size,
                              (const char *)limit.data, limit.size);
    rocksdb_compactoptions_destroy(options);
}

static void set_frugal(struct kv *kv, bool is_frugal)
{
    char *failure = NULL;
    rocksdb_set_options(rocks(kv)->db, 1, (const char *[]){"disable_auto_compactions"},
                        (const char *[]){is_frugal ? "true" : "false"}, &failure);
    rocksdb_free(failure);
}

static uint64_t measure(struct kv *kv, struct slice first, struct slice limit)
{
    const char *from = (const char *)first.data, *to = (const char *)limit.data;
    char *failure = NULL;
    uint64_t bytes = 0;
    rocksdb_approximate_sizes(rocks(kv)->db, 1, &from, &first.size, &to, &limit.size, &bytes,
                              &failure);
    rocksdb_free(failure);
    return bytes;
}

static void close_store(struct kv *kv)
{
    struct rocks_kv *store = rocks(kv);
    if (store->db)
        rocksdb_close(store->db);
    rocksdb_writebatch_destroy(store->staged);
    free(store->root_file);
    free(store);
}

static struct kv_cursor *open_cursor(struct kv *kv, struct slice limit)
{
    struct kv_cursor *cursor = NEW(struct kv_cursor);
    cursor->kv = kv;
    cursor->limit = slice_keep(slice_borrow(limit.data, limit.size));
    cursor->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_iterate_upper_bound(cursor->options, (const char *)cursor->limit.data,
                                                limit.size);
    cursor->snapshot = rocksdb_create_snapshot(rocks(kv)->db);
    rocksdb_readoptions_set_snapshot(cursor->options, cursor->snapshot);
    return cursor;
}

static rocksdb_iterator_t *iterator_of(struct kv_cursor *cursor)
{
    if (!cursor->iterator)
        cursor->iterator = rocksdb_create_iterator(rocks(cursor->kv)->db, cursor->options);
    return cursor->iterator;
}

static bool current(struct kv_cursor *cursor, struct slice *value)
{
    if (!rocksdb_iter_valid(cursor->iterator)) {
        /* Asked now, because the next seek would clear it. */
        rocksdb_iter_get_error(cursor->iterator, &cursor->failure);
        return false;
    }
    size_t size;
    const char *data = rocksdb_iter_value(cursor->iterator, &size);
    *value = slice_borrow(data, size);
    return true;
}

static bool seek(struct kv_cursor *cursor, struct slice key, struct slice *value)
{
    rocksdb_iter_seek(iterator_of(cursor), (const char *)key.data, key.size);
    return current(cursor, value);
}

static bool next(struct kv_cursor *cursor, struct slice *value)
{
    rocksdb_iter_next(cursor->iterator);
    return current(cursor, value);
}

static bool seek_back(struct kv_cursor *cursor, struct slice key, struct slice *value)
{
    rocksdb_iter_seek_for_prev(iterator_of(cursor), (const char *)key.data, key.size);
    return current(cursor, value);
}

static bool previous(struct kv_cursor *cursor, struct slice *value)
{
    rocksdb_iter_prev(cursor->iterator);
    return current(cursor, value);
}

static struct slice current_key(struct kv_cursor *cursor)
{
    size_t size;
    const char *data = rocksdb_iter_key(cursor->iterator, &size);
    return slice_borrow(data, size);
}

static bool get(struct kv_cursor *cursor, struct slice key, struct slice *value)
{
    rocksdb_pinnableslice_destroy(cursor->found);
    cursor->found = rocksdb_get_pinned(rocks(cursor->kv)->db, cursor->options,
                                       (const char *)key.data, key.size, &cursor->failure);
    size_t size;
    const char *data = rocksdb_pinnableslice_value(cursor->found, &size);
    *value = slice_borrow(data, size);
    return cursor->found != NULL;
}

static bool close_cursor(struct kv_cursor *cursor, struct error *error)
{
    bool ok = succeeded(cursor->kv, cursor->failure, error);
    if (cursor->iterator)
        rocksdb_iter_destroy(cursor->iterator);
    rocksdb_pinnableslice_destroy(cursor->found);
    rocksdb_release_snapshot(rocks(cursor->kv)->db, cursor->snapshot);
    rocksdb_readoptions_destroy(cursor->options);
    slice_release(&cursor->limit);
    free(cursor);
    return ok;
}

/* Indexes and filters go through the cache in small parts, so that memory does not grow with size.
 */
static void tune_for_size(rocksdb_options_t *options, rocksdb_block_based_table_options_t *table,
                          size_t memory)
{
    rocksdb_options_set_write_buffer_size(options, memory / 6);
    rocksdb_options_set_max_bytes_for_level_base(options, memory / 3);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, 1);
    /* It opens frugal, as the disk may be nearly full. */
    rocksdb_options_set_disable_auto_compactions(options, 1);

    rocksdb_options_set_allow_concurrent_memtable_write(options, 0);
    rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.02);
    rocksdb_options_set_memtable_whole_key_filtering(options, 1);
    rocksdb_block_based_options_set_filter_policy(
        table, rocksdb_filterpolicy_create_bloom_full(BLOOM_BITS));
    rocksdb_block_based_options_set_index_type(
        table, rocksdb_block_based_table_index_type_two_level_index_search);
    rocksdb_block_based_options_set_partition_filters(table, 1);
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, 1);
    rocksdb_block_based_options_set_block_size(table, 8 * KIB);
    /* Debian's build has no hardware CRC. */
    rocksdb_block_based_options_set_checksum(table, CHECKSUM_XXH3);
}

/* The C API has no calls for these. A walk of a few blocks is too short to read ahead of. */
static void tune_by_name(rocksdb_options_t *options)
{
    char *failure = NULL;
    rocksdb_get_options_from_string(
        options,
        "allow_fallocate=false;block_based_table_factory={num_file_reads_for_auto_readahead=16}",
        options, &failure);
    CHECK(!failure);
}

/* `memory` is 0 for a small one. */
static rocksdb_options_t *create_options(size_t memory)
{
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, 1);
    rocksdb_options_set_write_buffer_size(options, MEMTABLE_BYTES);
    rocksdb_options_set_compression(options, rocksdb_lz4_compression);
    rocksdb_options_set_max_open_files(options, OPEN_FILES_MAX);
    rocksdb_options_set_max_file_opening_threads(options, 1);
    rocksdb_options_set_info_log_level(options, LOG_WARNINGS);
    rocksdb_options_set_keep_log_file_num(options, 2);
    rocksdb_options_set_stats_dump_period_sec(options, 0);
    rocksdb_options_set_stats_persist_period_sec(options, 0);

    rocksdb_cache_t *cache = rocksdb_cache_create_lru(memory ? memory / 3 * 2 : CACHE_BYTES);
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(table, cache);
    if (memory)
        tune_for_size(options, table, memory);
    rocksdb_options_set_block_based_table_factory(options, table);
    if (memory)
        tune_by_name(options);
    rocksdb_block_based_options_destroy(table);
    rocksdb_cache_destroy(cache);
    return options;
}

static bool open_database(struct rocks_kv *store, const char *path, size_t memory,
                          struct error *error)
{
    char *failure = NULL;
    rocksdb_options_t *options = create_options(memory);
    if (access(store->root_file, F_OK) != 0)
        rocksdb_destroy_db(options, path, &failure);
    if (!failure)
        store->db = rocksdb_open(options, path, &failure);
    rocksdb_options_destroy(options);
    return succeeded(&store->kv, failure, error);
}

struct kv *rocks_kv_open_large(const char *path, size_t memory, struct error *error)
{
    struct rocks_kv *store = NEW(struct rocks_kv);
    store->kv = (struct kv){put,        remove_key, remove_range, commit,      flush,       reclaim,
                            set_frugal, measure,    close_store,  open_cursor, seek,        next,
                            seek_back,  previous,   current_key,  get,         close_cursor};
    store->root_file = format_string("%s/CURRENT", path);
    store->staged = rocksdb_writebatch_create();
    if (open_database(store, path, memory, error) ||
        (error->code == ERROR_DAMAGED && open_database(store, path, memory, error)))
        return &store->kv;
    close_store(&store->kv);
    return NULL;
}

struct kv *rocks_kv_open(const char *path, struct error *error)
{
    return rocks_kv_open_large(path, 0, error);
}
