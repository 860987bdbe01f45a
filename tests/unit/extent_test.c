/* Packing sections into an extent, and finding them again through its tables. */
#include <stdio.h>

#include "base/memory.h"
#include "extent/digest.h"
#include "extent/packer.h"
#include "tests/unit/test.h"

struct book {
    struct packer packer;
    section_vector chapter;
    uint64_t next;
    struct random random;
    byte_vector bytes;
};

static void add(struct book *book, const char *topic, size_t size, bool is_noise)
{
    uint8_t *data = allocate_zeroed(size, 1);
    for (size_t i = 0; is_noise && i < size; i++)
        data[i] = (uint8_t)random_next(&book->random);
    book->next++;
    struct placed_section placed = {{book->next, (int64_t)book->next}};
    struct slice section = section_of(&(struct record){topic, data, size});
    assert_true(section_split(&section, &placed.section));
    vector_push(&book->chapter, placed);
    free(data);
}

static void take_pages(struct book *book)
{
    struct slice pages = packer_take_pages(&book->packer);
    assert_int_equal(pages.size % PAGE_BYTES, 0);
    append_bytes(&book->bytes, pages.data, pages.size);
    slice_release(&pages);
}

static void end_chapter(struct book *book)
{
    packer_add_chapter(&book->packer, book->chapter.items, book->chapter.count);
    vector_each (placed, &book->chapter)
        slice_release(&placed->section.whole);
    vector_free(&book->chapter);
    take_pages(book);
}

static void finish(struct book *book)
{
    packer_merge_topics(&book->packer);
    packer_finish(&book->packer);
    take_pages(book);
    assert_int_equal(book->packer.facts.digest, digest_of(book->bytes.items, book->bytes.count, 0));
}

static void close_book(struct book *book)
{
    packer_free(&book->packer);
    vector_free(&book->bytes);
}

/* Empty if it is damaged. */
static struct slice unpack(const struct book *book, const struct strip *strip)
{
    slice_vector strips = {0};
    struct slice first = {0};
    if (strips_unpack(slice_borrow(book->bytes.items + strip->offset, strip->stored),
                      book->packer.facts.salt, &strips)) {
        assert_int_equal(strips.count, 1);
        first = slice_keep(strips.items[0]);
    }
    vector_each (each, &strips)
        slice_release(each);
    vector_free(&strips);
    return first;
}

static size_t count_sections(const struct book *book, const struct strip *strip, const char *topic)
{
    size_t count = 0;
    struct slice bytes = unpack(book, strip), rest = bytes;
    for (struct placed_section placed; strip_next_section(&rest, &placed);) {
        assert_true(section_is_intact(&placed.section));
        assert_in_range(placed.place.position, strip->range.first, strip->range.end - 1);
        assert_in_range(fingerprint(placed.section.topic), strip->low, strip->high);
        count += !topic || strcmp(topic, placed.section.topic) == 0;
    }
    assert_int_equal(rest.size, 0);
    slice_release(&bytes);
    return count;
}

TEST(small_topics_share_strips_and_a_large_one_has_its_own)
{
    struct book book = {.packer.strip_bytes = 8 * KIB};
    char name[16];
    for (int i = 0; i < 6000; i++) {
        snprintf(name, sizeof name, "small-%d", i % 1000);
        add(&book, name, 40, true);
        add(&book, "large", 100, true);
        if (i % 2000 == 1999)
            end_chapter(&book);
    }
    finish(&book);

    size_t all = 0, with_one = 0, shares = 0;
    vector_each (strip, &book.packer.strips) {
        size_t count = count_sections(&book, strip, NULL),
               large = count_sections(&book, strip, "large");
        assert_true(large == 0 || large == count);
        with_one += count_sections(&book, strip, "small-7") > 0;
        all += count;
    }
    assert_int_equal(all, 12000);
    assert_int_equal(with_one, 3);

    vector_each (page, &book.packer.pages) {
        struct slice bytes = unpack(&book, page), rest = bytes;
        struct topic_share share;
        for (const char *topic; strip_next_share(&rest, &share, &topic); shares++) {
            assert_in_range(fingerprint(topic), page->low, page->high);
            assert_int_equal(share.tally.records, strcmp(topic, "large") == 0 ? 6000 : 6);
            assert_int_equal(share.chapters, 7);
        }
        slice_release(&bytes);
    }
    assert_int_equal(shares, 1001);
    close_book(&book);
}

TEST(the_largest_record_spans_blocks_and_only_what_shrinks_is_compressed)
{
    struct book book = {.packer.strip_bytes = 8 * KIB};
    add(&book, "noise", RECORD_BYTES_MAX, true);
    end_chapter(&book);
    add(&book, "zeros", RECORD_BYTES_MAX, false);
    end_chapter(&book);
    finish(&book);

    const struct strip *strips = book.packer.strips.items;
    struct block_header first;
    memcpy(&first, book.bytes.items, sizeof first);
    assert_int_equal(sizeof first + first.stored, 4 * MIB);
    assert_false(first.is_last);
    assert_in_range(strips[0].stored, RECORD_BYTES_MAX, RECORD_BYTES_MAX + 100);
    assert_in_range(strips[1].stored, 1, RECORD_BYTES_MAX / 100);
    assert_int_equal(count_sections(&book, &strips[0], "noise"), 1);
    assert_int_equal(count_sections(&book, &strips[1], "zeros"), 1);
    assert_null(unpack(&book, &(struct strip){0, 4 * MIB}).owner);
    close_book(&book);
}

TEST(the_table_of_topics_is_measured_in_bytes_as_it_grows)
{
    struct book book = {.packer.strip_bytes = 8 * KIB};
    char name[NAME_BYTES_MAX];
    for (int i = 0; i < 30000; i++) {
        snprintf(name, sizeof name, "%0*d", i < 20000 ? 5 : 250, i);
        add(&book, name, 0, false);
        if (i % 1000 == 999)
            end_chapter(&book);
    }
    uint32_t estimate = book.packer.facts.topics_bytes;
    finish(&book);
    assert_in_range(book.packer.facts.topics_bytes, estimate, estimate * 3 / 2);
    close_book(&book);
}

TEST(any_flipped_bit_or_missing_end_is_noticed)
{
    struct book book = {.packer.strip_bytes = 64};
    add(&book, "noise", 100, true);
    add(&book, "zeros", 1000, false);
    end_chapter(&book);
    finish(&book);
    vector_each (strip, &book.packer.strips) {
        for (uint32_t bit = 0; bit < 8 * strip->stored; bit++) {
            book.bytes.items[strip->offset + bit / 8] ^= 1 << bit % 8;
            assert_null(unpack(&book, strip).owner);
            book.bytes.items[strip->offset + bit / 8] ^= 1 << bit % 8;
        }
        for (uint32_t size = 1; size < strip->stored; size++)
            assert_null(unpack(&book, &(struct strip){strip->offset, size}).owner);
        assert_int_equal(count_sections(&book, strip, NULL), 1);
    }
    close_book(&book);
}

TEST(a_block_of_another_extent_is_noticed)
{
    struct book book = {.packer = {.strip_bytes = 64, .facts.salt = 7}};
    add(&book, "t", 100, true);
    end_chapter(&book);
    finish(&book);
    assert_int_equal(count_sections(&book, book.packer.strips.items, NULL), 1);
    book.packer.facts.salt++;
    assert_null(unpack(&book, book.packer.strips.items).owner);
    close_book(&book);
}

RUN_TESTS(cmocka_unit_test(small_topics_share_strips_and_a_large_one_has_its_own),
          cmocka_unit_test(the_largest_record_spans_blocks_and_only_what_shrinks_is_compressed),
          cmocka_unit_test(the_table_of_topics_is_measured_in_bytes_as_it_grows),
          cmocka_unit_test(any_flipped_bit_or_missing_end_is_noticed),
          cmocka_unit_test(a_block_of_another_extent_is_noticed))
