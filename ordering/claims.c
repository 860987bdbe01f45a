/* Taking and retiring claims. Either seals the old holder's segment in the same step, so nothing of
 * its can be ordered after the tail that the command returns. */
#include "ordering/commands.h"
#include "wire/names.h"

bool claim_stands(const struct registry *registry, const char *name, uint64_t epoch,
                  struct error *error)
{
    const struct claim *claim = registry_claim(registry, name);
    return claim_is_at(name, claim ? claim->epoch : 0, epoch, error);
}

void retire_claim(struct catalogue *catalogue, uint64_t slot, const char *name)
{
    struct claim *claim = registry_claim(&catalogue->registry, name);
    if (!claim)
        return;
    seal_claim(catalogue, slot, claim->key);
    registry_remove_claim(&catalogue->registry, claim);
}

static string_span topics_of(const struct msg_claim *claim, size_t index)
{
    size_t first = 0;
    for (size_t i = 0; i < index; i++)
        first += claim->changes.items[i].topics;
    size_t count = claim->changes.items[index].topics;
    return (string_span){count ? claim->topics.items + first : NULL, count};
}

static bool is_free_of_clashes(const struct registry *registry, const struct msg_claim *claim,
                               size_t index, struct error *error)
{
    const char *name = claim->names.items[index];
    const struct claim *namesake = registry_claim_with_key(registry, claim_key(name));
    if (namesake && strcmp(namesake->name, name) != 0)
        return FAIL(error, ERROR_INVALID,
                    "\"%s\" hashes like the claim \"%s\": choose another name", name,
                    namesake->name);
    for (size_t earlier = 0; earlier < index; earlier++)
        if (claim_key(claim->names.items[earlier]) == claim_key(name))
            return FAIL(error, ERROR_INVALID, "the claim \"%s\" is named twice", name);
    return true;
}

bool apply_claim(struct catalogue *catalogue, uint64_t slot, const struct msg_claim *claim,
                 struct error *error)
{
    struct registry *registry = &catalogue->registry;
    if (!claim_is_valid(claim, error))
        return false;
    size_t added = 0, freed = 0;
    for (size_t i = 0; i < claim->changes.count; i++) {
        const char *name = claim->names.items[i];
        if (!is_free_of_clashes(registry, claim, i, error) ||
            !claim_stands(registry, name, claim->changes.items[i].expected, error))
            return false;
        const struct claim *old = registry_claim(registry, name);
        freed += old ? registry_weight(name, claim_topics(old)) : 0;
        added += claim->changes.items[i].retires ? 0 : registry_weight(name, topics_of(claim, i));
    }
    if (added > freed && !registry_has_room(registry, added - freed, error))
        return false;

    for (size_t i = 0; i < claim->changes.count; i++) {
        const char *name = claim->names.items[i];
        retire_claim(catalogue, slot, name);
        if (!claim->changes.items[i].retires)
            registry_add_claim(registry, name, slot, topics_of(claim, i));
    }
    return true;
}
