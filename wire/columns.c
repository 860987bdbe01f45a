#include "wire/columns.h"

#include <stdbool.h>

#include "base/check.h"
#include "base/memory.h"

/* A column is moved in whole words, so this many bytes follow the last. */
enum { WORD = sizeof(uint32_t), SLACK = WORD - 1 };

static uint32_t load(const uint8_t *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static void store(uint8_t *at, uint32_t word)
{
    memcpy(at, &word, sizeof word);
}

static size_t header_size(size_t words)
{
    return WORD + words * WORD + words;
}

static size_t row_width(const struct columns *plan)
{
    size_t width = 0;
    for (size_t word = 0; word < plan->words; word++)
        width += plan->widths[word];
    return width;
}

static uint8_t width_of(uint32_t differences)
{
    return differences ? (uint8_t)(WORD - __builtin_clz(differences) / 8) : 0;
}

struct columns columns_plan(const void *rows, size_t count, size_t row_size)
{
    struct columns plan = {count, row_size / WORD};
    const uint64_t *pairs = rows;
    size_t stride = row_size / sizeof *pairs;
    CHECK(plan.words <= ROW_WORDS_MAX && count > 0 && count <= UINT32_MAX);
    for (size_t pair = 0; pair < stride; pair++) {
        uint64_t first, value, differences = 0;
        memcpy(&first, pairs + pair, sizeof first);
        for (size_t row = 0; row < count; row++) {
            memcpy(&value, pairs + row * stride + pair, sizeof value);
            differences |= value ^ first;
        }
        plan.widths[2 * pair] = width_of((uint32_t)differences);
        plan.widths[2 * pair + 1] = width_of((uint32_t)(differences >> 32));
    }
    /* Every row takes a byte, so that a few cannot stand for gigabytes. */
    plan.widths[0] += row_width(&plan) == 0;
    plan.size = header_size(plan.words) + count * row_width(&plan) + SLACK;
    return plan;
}

void columns_pack(const struct columns *plan, const void *rows, uint8_t *packed)
{
    size_t count = plan->rows, row_size = plan->words * WORD;
    store(packed, (uint32_t)count);
    memcpy(packed + WORD, rows, row_size);
    memcpy(packed + WORD + row_size, plan->widths, plan->words);
    packed += header_size(plan->words);
    for (size_t word = 0; word < plan->words; word++) {
        const uint8_t *source = (const uint8_t *)rows + word * WORD;
        size_t width = plan->widths[word], height = width ? count : 0;
        for (size_t row = 0; row < height; row++)
            store(packed + row * width, load(source + row * row_size));
        packed += count * width;
    }
    memset(packed, 0, SLACK);
}

static bool read_plan(const uint8_t *packed, size_t size, size_t row_size, struct columns *plan)
{
    *plan = (struct columns){.words = row_size / WORD, .size = size};
    if (size < header_size(plan->words))
        return false;
    plan->rows = load(packed);
    memcpy(plan->widths, packed + WORD + row_size, plan->words);
    for (size_t word = 0; word < plan->words; word++)
        if (plan->widths[word] > WORD)
            return false;
    size_t bytes = plan->rows * row_width(plan);
    return bytes > 0 && size == header_size(plan->words) + bytes + SLACK;
}

void *columns_unpack(const uint8_t *packed, size_t size, size_t row_size, size_t *count,
                     size_t *budget)
{
    struct columns plan;
    if (!read_plan(packed, size, row_size, &plan) || plan.rows * row_size > *budget)
        return NULL;
    size_t total = plan.rows * row_size;
    *budget -= total;
    uint8_t *rows = reallocate(NULL, total);
    memcpy(rows, packed + WORD, row_size);
    for (size_t filled = row_size; filled < total; filled *= 2)
        memcpy(rows + filled, rows, MIN(filled, total - filled));

    packed += header_size(plan.words);
    for (size_t word = 0; word < plan.words; word++) {
        uint8_t *target = rows + word * WORD;
        size_t width = plan.widths[word], height = width ? plan.rows : 0;
        uint32_t mask = (uint32_t)((UINT64_C(1) << 8 * width) - 1), common = load(target) & ~mask;
        for (size_t row = 0; row < height; row++)
            store(target + row * row_size, common | (load(packed + row * width) & mask));
        packed += height * width;
    }
    *count = plan.rows;
    return rows;
}
