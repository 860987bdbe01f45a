/* A batch: what a producer sends, in the form in which it is copied, stored and read.
 *
 *   batch    header, then sections
 *   section  header, topic, NUL, then records: adjacent records of one topic
 *   record   varint (size * 2 + has tags), [tag count, then each tag and a NUL], data
 *
 * A section has its own checksum, so a reader can be sent just those of its topic. The batch's
 * checksum covers its header and the sections' checksums. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct batch_header {
    uint32_t checksum, size, records, sections;
    uint64_t producer, sequence;
};

struct record {
    const char *topic;
    const void *data;
    size_t size;
    const char *const *tags;
    size_t tag_count;
};

struct section {
    const char *topic;
    uint32_t records;
    struct slice whole;
    struct slice unread; /* The records that section_next has not returned. */
    bool has_tags;       /* Some of its records may. */
};

/* All zero when empty. */
struct batch_builder {
    byte_vector bytes;
    size_t section; /* Where the open section starts. */
    uint32_t records, sections, section_records;
    bool section_has_tags;
};

/* The topic of the last record added, or NULL. */
const char *batch_last_topic(const struct batch_builder *builder);

/* The most bytes that batch_add takes for a record that follows one of `previous_topic`. */
size_t batch_record_size(const struct record *record, const char *previous_topic);

/* The record must be within the limits. `previous_topic` equals batch_last_topic: when it is the
 * very pointer in the record, no strings are compared. */
void batch_add(struct batch_builder *builder, const struct record *record,
               const char *previous_topic);

/* Returns the batch, which the caller releases, and empties the builder. */
struct slice batch_finish(struct batch_builder *builder, uint64_t producer, uint64_t sequence);

/* Checks the framing and every checksum of untrusted bytes. */
bool batch_is_intact(struct slice batch);

/* Checks an intact batch's names and records, so that whatever is accepted can be read. */
bool batch_is_acceptable(struct slice batch, bool allows_reserved, struct error *error);

/* These two take an intact batch. */
struct batch_header batch_header(struct slice batch);
struct slice batch_sections(struct slice batch);

/* Splits the next section off `rest`. False at the end, or if the framing is broken. */
bool section_split(struct slice *rest, struct section *section);
bool section_is_intact(const struct section *section);

/* Reads the next record, with room for TAGS_MAX in `tags`. False at the end, or if malformed. */
bool section_next(struct section *section, struct record *record, const char **tags);

/* Passes over the next `count` records, which it must have. */
void section_skip(struct section *section, uint64_t count);

/* The same, and returns them as a section of their own, which the caller releases. */
struct slice section_take(struct section *section, uint64_t count);

/* The same records with their tags alone, which the caller releases. */
struct slice section_without_data(struct section section);
/* A section of one record, which the caller releases. */
struct slice section_of(const struct record *record);
