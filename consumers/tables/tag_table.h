/* The tag index of plain topics, as a derived Object Table whose names are tags. After a tag:
 *
 *   position -> a topic, then how far below that position each of some records lies, descending
 *
 * One key has the records of one section that share the tag, so a batch costs a key for each tag.
 */
#pragma once

#include "consumers/partition/table.h"

extern const struct object_table tag_table;
