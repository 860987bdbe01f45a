#include "wire/batch.h"

#include "base/check.h"
#include "base/checksum.h"
#include "base/limits.h"
#include "wire/names.h"

struct section_header {
    uint32_t checksum, size;
    uint32_t records : 31, has_tags : 1;
};

enum { VARINT_BYTES_MAX = 4, CHECKSUM_BYTES = sizeof(uint32_t) };

static uint32_t checksum_after_first_field(const uint8_t *data, size_t size)
{
    return checksum(0, data + CHECKSUM_BYTES, size - CHECKSUM_BYTES);
}

static void close_section(struct batch_builder *builder)
{
    uint8_t *start = builder->bytes.items + builder->section;
    struct section_header header = {.size = (uint32_t)(builder->bytes.count - builder->section),
                                    .records = builder->section_records,
                                    .has_tags = builder->section_has_tags};
    memcpy(start, &header, sizeof header);
    header.checksum = checksum_after_first_field(start, header.size);
    memcpy(start, &header, sizeof header);
}

static void open_section(struct batch_builder *builder, const char *topic)
{
    byte_vector *bytes = &builder->bytes;
    vector_reserve(bytes, sizeof(struct batch_header) + sizeof(struct section_header));
    if (builder->sections++ > 0)
        close_section(builder);
    else
        bytes->count = sizeof(struct batch_header);
    builder->section = bytes->count;
    builder->section_records = 0;
    builder->section_has_tags = false;
    bytes->count += sizeof(struct section_header);
    append_string(bytes, topic);
}

const char *batch_last_topic(const struct batch_builder *builder)
{
    if (builder->sections == 0)
        return NULL;
    return (const char *)builder->bytes.items + builder->section + sizeof(struct section_header);
}

size_t batch_record_size(const struct record *record, const char *previous_topic)
{
    size_t size = record->size + 1 + (record->tag_count > 0);
    for (size_t head = record->size >> 6; head > 0; head >>= 7)
        size++;
    for (size_t i = 0; i < record->tag_count; i++)
        size += strlen(record->tags[i]) + 1;
    if (!same_topic(record->topic, previous_topic))
        size += sizeof(struct section_header) + strlen(record->topic) + 1;
    return size;
}

void batch_add(struct batch_builder *builder, const struct record *record,
               const char *previous_topic)
{
    byte_vector *bytes = &builder->bytes;
    if (!same_topic(record->topic, previous_topic))
        open_section(builder, record->topic);

    vector_reserve(bytes, VARINT_BYTES_MAX + 1);
    size_t head = record->size * 2 + (record->tag_count > 0);
    for (; head >= 0x80; head >>= 7)
        bytes->items[bytes->count++] = (uint8_t)(head | 0x80);
    bytes->items[bytes->count++] = (uint8_t)head;

    if (record->tag_count > 0)
        bytes->items[bytes->count++] = (uint8_t)record->tag_count;
    for (size_t i = 0; i < record->tag_count; i++)
        append_string(bytes, record->tags[i]);
    vector_append(bytes, record->data, record->size);
    builder->records++;
    builder->section_records++;
    builder->section_has_tags |= record->tag_count > 0;
}

static uint32_t batch_checksum(struct slice batch)
{
    uint32_t sum = checksum_after_first_field(batch.data, sizeof(struct batch_header));
    struct section section;
    for (struct slice rest = batch_sections(batch); section_split(&rest, &section);)
        sum = checksum(sum, section.whole.data, CHECKSUM_BYTES);
    return sum;
}

struct slice batch_finish(struct batch_builder *builder, uint64_t producer, uint64_t sequence)
{
    CHECK(builder->records > 0);
    close_section(builder);
    byte_vector *bytes = &builder->bytes;
    struct batch_header header = {.size = (uint32_t)bytes->count,
                                  .records = builder->records,
                                  .sections = builder->sections,
                                  .producer = producer,
                                  .sequence = sequence};
    memcpy(bytes->items, &header, sizeof header);
    header.checksum = batch_checksum(slice_borrow(bytes->items, bytes->count));
    memcpy(bytes->items, &header, sizeof header);

    struct slice batch = slice_take(bytes);
    *builder = (struct batch_builder){0};
    return batch;
}

struct batch_header batch_header(struct slice batch)
{
    struct batch_header header;
    memcpy(&header, batch.data, sizeof header);
    return header;
}

static struct slice skip(struct slice bytes, size_t count)
{
    return (struct slice){bytes.data + count, bytes.size - count, bytes.owner};
}

struct slice batch_sections(struct slice batch)
{
    return skip(batch, sizeof(struct batch_header));
}

/* Splits off a name and its NUL. */
static const char *split_name(struct slice *rest)
{
    const char *name = (const char *)rest->data;
    size_t length = strnlen(name, rest->size);
    if (length == rest->size)
        return NULL;
    *rest = skip(*rest, length + 1);
    return name;
}

bool section_split(struct slice *rest, struct section *section)
{
    struct section_header header;
    if (rest->size < sizeof header)
        return false;
    memcpy(&header, rest->data, sizeof header);
    if (header.size < sizeof header || header.size > rest->size || header.records == 0)
        return false;

    section->records = header.records;
    section->has_tags = header.has_tags;
    section->whole = slice_part(*rest, 0, header.size);
    section->unread = skip(section->whole, sizeof header);
    section->topic = split_name(&section->unread);
    if (!section->topic)
        return false;
    *rest = skip(*rest, header.size);
    return true;
}

bool section_is_intact(const struct section *section)
{
    uint32_t sum = checksum_after_first_field(section->whole.data, section->whole.size);
    return memcmp(&sum, section->whole.data, sizeof sum) == 0;
}

bool section_next(struct section *section, struct record *record, const char **tags)
{
    struct slice rest = section->unread;
    size_t head = 0, used = 0;
    do {
        if (used == rest.size || used == VARINT_BYTES_MAX)
            return false;
        head |= (size_t)(rest.data[used] & 0x7f) << (7 * used);
    } while (rest.data[used++] & 0x80);
    rest = skip(rest, used);

    size_t tag_count = 0;
    if (head & 1) {
        if (rest.size == 0 || rest.data[0] > TAGS_MAX)
            return false;
        tag_count = rest.data[0];
        rest = skip(rest, 1);
    }
    for (size_t i = 0; i < tag_count; i++) {
        tags[i] = split_name(&rest);
        if (!tags[i])
            return false;
    }
    if (head / 2 > rest.size)
        return false;
    *record = (struct record){section->topic, rest.data, head / 2, tags, tag_count};
    section->unread = skip(rest, record->size);
    return true;
}

bool batch_is_intact(struct slice batch)
{
    if (batch.size < sizeof(struct batch_header) || batch.size > BATCH_BYTES_MAX)
        return false;
    uint64_t records = 0, sections = 0;
    struct slice rest = batch_sections(batch);
    for (struct section section; section_split(&rest, &section); sections++) {
        if (!section_is_intact(&section))
            return false;
        records += section.records;
    }
    struct batch_header header = batch_header(batch);
    return rest.size == 0 && records > 0 && header.size == batch.size &&
           header.records == records && header.sections == sections &&
           header.checksum == batch_checksum(batch);
}

bool batch_is_acceptable(struct slice batch, bool allows_reserved, struct error *error)
{
    const char *tags[TAGS_MAX];
    struct section section;
    for (struct slice rest = batch_sections(batch); section_split(&rest, &section);) {
        if (!(allows_reserved && topic_is_reserved(section.topic)) &&
            !topic_is_writable(section.topic, error))
            return false;
        uint32_t records = 0;
        size_t tag_count = 0;
        for (struct record record; section_next(&section, &record, tags); records++) {
            if (!record_is_within_limits(&record, error))
                return false;
            tag_count += record.tag_count;
        }
        if (records != section.records || section.unread.size > 0 ||
            (tag_count > 0 && !section.has_tags))
            return FAIL(error, ERROR_INVALID, "the batch holds a malformed record");
    }
    return true;
}

void section_skip(struct section *section, uint64_t count)
{
    const char *tags[TAGS_MAX];
    for (struct record record; count > 0; count--)
        CHECK(section_next(section, &record, tags));
}

static struct slice finish_section(struct batch_builder *builder)
{
    close_section(builder);
    return skip(slice_take(&builder->bytes), builder->section);
}

struct slice section_take(struct section *section, uint64_t count)
{
    const uint8_t *start = section->unread.data;
    struct batch_builder builder = {0};
    section_skip(section, count);
    open_section(&builder, section->topic);
    append_bytes(&builder.bytes, start, (size_t)(section->unread.data - start));
    builder.section_records = (uint32_t)count;
    builder.section_has_tags = section->has_tags;
    return finish_section(&builder);
}

struct slice section_without_data(struct section section)
{
    const char *tags[TAGS_MAX];
    struct batch_builder builder = {0};
    open_section(&builder, section.topic);
    for (struct record record; section_next(&section, &record, tags);) {
        record.size = 0;
        batch_add(&builder, &record, record.topic);
    }
    return finish_section(&builder);
}

struct slice section_of(const struct record *record)
{
    struct batch_builder builder = {0};
    batch_add(&builder, record, NULL);
    return finish_section(&builder);
}
