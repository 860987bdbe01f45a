/* Codes an extent, or rebuilds one of its pieces, a stripe at a time: a cell of each piece.
 *
 * Nothing is committed unless what was read matches the extent's digest, or what was rebuilt the
 * piece's. Each parity must also give back a data fragment, and each holder reads its file back. */
#include "extent/digest.h"
#include "extent_server/duty.h"
#include "extent_server/load.h"

struct stripe {
    struct range place; /* In each piece. Empty if there is no stripe here. */
    struct reading cells[DATA_PIECES_MAX];
};

struct coder {
    struct duty duty;
    struct extent_facts source;
    uint64_t length; /* Of each new piece. */
    struct stripe next;

    /* The job's. */
    struct chore chore;
    struct stripe stripe;
    struct recipe parities, checks[PARITY_PIECES_MAX];
    struct slice pages[PIECES_MAX];
    struct extent_facts outcome;
    bool is_wrong;
};

static unsigned cell_count(const struct task *task)
{
    return task->kind == TASK_REPAIR ? 1 : task->code.data;
}

/* The data fragment that shows whether this parity is right. */
static unsigned witness_of(struct code code, unsigned parity)
{
    CHECK(code.data > 0);
    return parity < code.groups ? parity * code.data / code.groups : parity % code.data;
}

static void add_parities(struct coder *coder, size_t size)
{
    struct code code = coder->duty.task.code;
    const uint8_t *pieces[PIECES_MAX];
    uint8_t *parities[PARITY_PIECES_MAX];
    for (unsigned piece = 0; piece < code_pieces(code); piece++) {
        if (piece >= code.data) {
            parities[piece - code.data] = reallocate(NULL, size);
            coder->pages[piece] = slice_adopt(parities[piece - code.data], size);
        }
        pieces[piece] = coder->pages[piece].data;
    }
    recipe_apply(&coder->parities, pieces, parities, size);

    uint8_t *decoded = reallocate(NULL, size);
    for (unsigned parity = 0; parity < code.parity; parity++) {
        recipe_apply(&coder->checks[parity], pieces, &decoded, size);
        coder->is_wrong |= memcmp(decoded, pieces[witness_of(code, parity)], size) != 0;
    }
    free(decoded);
}

static void add_digests(struct coder *coder, unsigned piece)
{
    uint64_t start = piece * coder->length, offset = coder->stripe.place.first;
    for (size_t at = 0; at < coder->pages[piece].size; at += PAGE_BYTES, offset += PAGE_BYTES) {
        uint32_t sum = page_checksum(coder->pages[piece].data + at);
        coder->outcome.digests[piece] += digest_of_page(offset / PAGE_BYTES, sum);
        if (start + offset < coder->source.size)
            coder->outcome.digest += digest_of_page((start + offset) / PAGE_BYTES, sum);
    }
}

static bool run_stripe(struct job *job, struct host *host, struct error *error)
{
    (void)host, (void)error;
    struct coder *coder = CHORE_OWNER(job, struct coder);
    const struct task *task = &coder->duty.task;
    size_t size = coder->stripe.place.end - coder->stripe.place.first;
    for (unsigned cell = 0; cell < cell_count(task); cell++)
        coder->pages[task->piece + cell] = reading_join(&coder->stripe.cells[cell], size);
    if (task->kind == TASK_CODE)
        add_parities(coder, size);
    for (unsigned piece = 0; piece < PIECES_MAX; piece++)
        add_digests(coder, piece);
    return true;
}

static void start_reading(struct coder *coder, uint64_t offset)
{
    struct extent_server *server = coder->duty.server;
    const struct task *task = &coder->duty.task;
    struct range place = {offset, MIN(offset + server->options.cell_bytes, coder->length)};
    struct range pages = {0, round_up(coder->source.size, PAGE_BYTES)};
    coder->next = (struct stripe){place};
    for (unsigned cell = 0; place.first < place.end && cell < cell_count(task); cell++) {
        uint64_t start = cell * coder->length;
        if (task->kind == TASK_REPAIR)
            reading_start_piece(coder->next.cells, server, &coder->source, task->piece, place);
        else
            reading_start(
                &coder->next.cells[cell], server, &coder->source,
                range_within(pages, (struct range){start + place.first, start + place.end}));
    }
}

static void free_stripe(struct stripe *stripe)
{
    for (size_t cell = 0; cell < DATA_PIECES_MAX; cell++)
        reading_free(&stripe->cells[cell]);
    stripe->place = (struct range){0};
}

static void drop_output(struct coder *coder)
{
    free_stripe(&coder->stripe);
    for (size_t piece = 0; piece < PIECES_MAX; piece++)
        slice_release(&coder->pages[piece]);
}

static void destroy(struct chore *chore)
{
    struct coder *coder = CONTAINER_OF(chore, struct coder, chore);
    drop_output(coder);
    free(coder);
}

static struct coder *begin(struct extent_server *server, const struct task *task)
{
    struct coder *coder = NEW(struct coder);
    struct code code = task->code;
    coder->chore.destroy = destroy;
    coder->source = *archive_extent_at(server->archive, task->range.first);
    coder->outcome = (struct extent_facts){.range = task->range, .size = coder->source.size};
    coder->length = piece_bytes(coder->source.size, code);
    recipe_for_parities(&coder->parities, code);
    for (unsigned parity = 0; parity < code.parity; parity++) {
        unsigned witness = witness_of(code, parity);
        uint32_t others = ((1U << code.data) - 1) & ~(1U << witness);
        CHECK(recipe_for_piece(&coder->checks[parity], code, witness,
                               others | 1U << (code.data + parity), 0));
    }
    duty_begin(&coder->duty, server, task);
    if (coder->duty.step == DUTY_WORKING)
        start_reading(coder, 0);
    return coder;
}

static void conclude(struct coder *coder)
{
    const struct task *task = &coder->duty.task;
    bool matches = task->kind == TASK_REPAIR
                       ? coder->outcome.digests[task->piece] == coder->source.digests[task->piece]
                       : coder->outcome.digest == coder->source.digest;
    if (matches && !coder->is_wrong)
        duty_seal(&coder->duty, &coder->outcome);
    else
        duty_fail(&coder->duty, "the result does not match the extent's checksum");
}

static void work(struct coder *coder)
{
    struct duty *duty = &coder->duty;
    struct error error = {0};
    bool is_read = true;
    for (unsigned cell = 0; cell < cell_count(&duty->task); cell++)
        is_read &= reading_is_done(&coder->next.cells[cell], &error);
    if (error.code)
        duty_fail(duty, error.message);
    if (error.code || coder->chore.is_busy || (coder->stripe.place.end && !duty_can_send(duty)))
        return;
    if (coder->stripe.place.end) {
        duty_send(duty, coder->pages);
        drop_output(coder);
    }
    if (coder->next.place.first == coder->length) {
        conclude(coder);
    } else if (is_read) {
        coder->stripe = coder->next;
        start_reading(coder, coder->stripe.place.end);
        chore_start(&coder->chore, duty->server->host, LANE_COMPUTE, run_stripe);
    }
}

void coder_stop(struct extent_server *server, enum task_kind kind)
{
    struct coder *coder = server->coders[kind];
    if (!coder)
        return;
    duty_end(&coder->duty);
    free_stripe(&coder->next);
    chore_drop(&coder->chore);
    server->coders[kind] = NULL;
}

void coder_advance(struct extent_server *server, enum task_kind kind)
{
    if (server->coders[kind] && !duty_advance(&server->coders[kind]->duty))
        coder_stop(server, kind);
    const struct task *task = server->coders[kind] ? NULL : duty_find(server, kind);
    if (task) {
        server->coders[kind] = begin(server, task);
        network_advance_again(server->network);
    }
    if (server->coders[kind] && server->coders[kind]->duty.step == DUTY_WORKING)
        work(server->coders[kind]);
}
