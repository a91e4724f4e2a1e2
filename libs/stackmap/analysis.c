/* A marked call's frame is exact only if nothing else in its function could hold a reference, or
 * bring an old copy of one back. So the whole function is surveyed, with its cold part. */
#include "analysis.h"

#include <string.h>

#include "sites.h"

const char *tnr_module_open(module *m)
{
    if (!tnr_unwind_open(&m->tables, &m->file))
        return "it has no unwind tables with an index; link with --eh-frame-hdr";
    if (!tnr_read_markers(&m->file, &m->markers))
        return "its markers are damaged, or there is no memory for them";
    return tnr_image_imports(&m->file, &m->imports) ? NULL : "there is no memory for its imports";
}

void tnr_module_close(module *m)
{
    tnr_unwind_close(&m->tables);
    free(m->markers.items);
    free(m->imports.items);
}

bool tnr_copies_registers(const char *name)
{
    static const char *const names[] = {"setjmp",      "_setjmp",    "sigsetjmp",
                                        "__sigsetjmp", "getcontext", "swapcontext"};
    for (size_t i = 0; name && i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static const char *import_at(const module *m, uintptr_t address)
{
    const import *found = address ? ITEM_AT(m->imports, address) : NULL;
    return found ? found->name : NULL;
}

/* It may be a stub that jumps through an import. */
static const char *name_of(const module *m, uintptr_t target)
{
    instruction stub;
    if (!tnr_decode(&m->file, target, &stub) ||
        (stub.is_padding && !tnr_decode(&m->file, stub.next, &stub)))
        return NULL;
    const char *name = stub.flow == JUMPS ? import_at(m, stub.data) : NULL;
    return name ? name : m->name_at(target);
}

static bool is_as_on_entry(const tnr_frame_map *map)
{
    return !map->is_from_frame_pointer && map->size == WORD;
}

static bool has_frame_at(const function *f, uintptr_t address)
{
    return !is_as_on_entry(&ITEM_UP_TO(f->rows, address)->map);
}

static uintptr_t address_named_by(const module *m, const instruction *step)
{
    bool is_absolute = step->accessed.type == IN_MEMORY && step->accessed.is_indexed &&
                       step->accessed.number == NO_REGISTER;
    return is_absolute ? m->file.bias + (uintptr_t)step->accessed.offset : step->data;
}

/* Whether it makes a pointer into the frame, or indexes an array there. */
static bool exposes_frame(const instruction *step, uint32_t pointers)
{
    bool is_array = step->accessed.type == IN_MEMORY && step->accessed.is_indexed &&
                    step->accessed.number != NO_REGISTER && pointers >> step->accessed.number & 1;
    return is_array || (step->read & pointers && (step->written & ~pointers || step->stores));
}

/* Saving the caller's frame pointer does not expose this frame. */
static uint32_t frame_pointers_at(const function *f, uintptr_t address)
{
    return 1U << STACK_POINTER | (uint32_t)ITEM_UP_TO(f->rows, address)->map.is_from_frame_pointer
                                     << FRAME_POINTER;
}

static bool has_frame_pointer(const function *f)
{
    FOR_EACH_ITEM (row, f->rows)
        if (row->map.is_from_frame_pointer)
            return true;
    return false;
}

static bool survey(const module *m, size_t number, function *f)
{
    *f = (function){.start = tnr_function_start(&m->tables, number)};
    if (!(f->end = tnr_read_rows(&m->tables, number, &f->rows)))
        return false;
    uint32_t own_pointer = (uint32_t)has_frame_pointer(f) << FRAME_POINTER;
    instruction step;
    for (uintptr_t at = f->start; at < f->end; at = step.next) {
        if ((f->is_undecodable = !tnr_decode(&m->file, at, &step)))
            break;
        step.written &= ~own_pointer;
        f->exposes_frame |= exposes_frame(&step, frame_pointers_at(f, at));
        const char *name = import_at(m, step.data);
        bool jumps = step.flow == JUMPS || step.flow == BRANCHES;
        bool leaves = step.flow == CALLS ||
                      (jumps && (step.target ? step.target < f->start || step.target >= f->end
                                             : name != NULL));
        name = leaves && step.target ? name_of(m, step.target) : name;
        f->copies_registers |= tnr_copies_registers(name);
        f->jumps_by_table |= jumps && !leaves && !step.target && has_frame_at(f, at);
        uintptr_t named = address_named_by(m, &step);
        if (named && !APPEND(f->named, named))
            return false;
        if (leaves &&
            !APPEND(f->calls, (call){step.next, step.target, name, jumps, !step.target && !name}))
            return false;
    }
    return true;
}

static void absorb(function *f, const function *part)
{
    f->exposes_frame |= part->exposes_frame;
    f->copies_registers |= part->copies_registers;
    f->is_undecodable |= part->is_undecodable;
}

/* A jump that keeps the frame goes to another part of the same function. */
static bool survey_other_parts(const module *m, function *f)
{
    bool knows_its_start = !f->rows.count || is_as_on_entry(&f->rows.items->map);
    size_t last = SIZE_MAX;
    FOR_EACH_ITEM (jump, f->calls) {
        size_t number = jump->is_jump && has_frame_at(f, jump->next - 1)
                            ? tnr_function_up_to(&m->tables, jump->target)
                            : last;
        if (number == last || number == SIZE_MAX)
            continue;
        function part;
        bool surveyed = survey(m, last = number, &part);
        absorb(f, &part);
        knows_its_start = true;
        tnr_function_free(&part);
        if (!surveyed)
            return false;
    }
    f->is_undecodable |= !knows_its_start;
    return true;
}

/* Whether a jump that keeps the frame could go there. `part` is the last other part found. */
static bool takes_in(const module *m, function *f, uintptr_t target, address_range *part)
{
    if ((target > f->start && target < f->end) || (target >= part->low && target < part->high))
        return true;
    size_t number = tnr_function_up_to(&m->tables, target);
    if (number == SIZE_MAX ||
        target >= tnr_image_from(&m->file, tnr_function_start(&m->tables, number)).high)
        return false;
    function other;
    f->is_undecodable |= !survey(m, number, &other);
    bool is_part = target < other.end && has_frame_at(&other, target);
    if (is_part) {
        absorb(f, &other);
        *part = (address_range){other.start, other.end};
    }
    tnr_function_free(&other);
    return is_part;
}

/* A table holds addresses, relocated or not, or offsets from itself. Its length is unknown, so it
 * is read while it makes sense: taking in too much only costs precision. */
static void survey_tables(const module *m, function *f)
{
    address_range part = {0};
    bool found = false;
    FOR_EACH_ITEM (table, f->named) {
        int32_t offset;
        uintptr_t target;
        for (uintptr_t at = *table; tnr_image_read(&m->file, at, &offset, sizeof offset) &&
                                    takes_in(m, f, *table + (uintptr_t)(intptr_t)offset, &part);
             at += sizeof offset)
            found = true;
        for (uintptr_t at = *table;
             tnr_image_read(&m->file, at, &target, sizeof target) &&
             (takes_in(m, f, target, &part) || takes_in(m, f, m->file.bias + target, &part));
             at += sizeof target)
            found = true;
        found |= *table > f->start && *table < f->end;
    }
    f->is_undecodable |= !found;
}

static const char *flaw_of(const module *m, size_t number, const function *f)
{
    if (f->is_undecodable)
        return "not all of its function could be found and decoded";
    if (f->copies_registers)
        return "its function calls setjmp or its like";
    return tnr_has_landing_pads(&m->tables, number) ? "an exception can land in its function"
                                                    : NULL;
}

static bool add_site(const module *m, function *f, uintptr_t return_address,
                     const char *functions_flaw)
{
    const tnr_frame_map *frame = &ITEM_UP_TO(f->rows, return_address - 1)->map;
    site_reading reading;
    tnr_read_site(&m->file, &m->markers, return_address, frame, &reading);
    if (!reading.last)
        return true;
    site s = {return_address, reading.last, functions_flaw ? functions_flaw : reading.flaw, *frame};
    if (frame->form < TNR_FRAME_CONSERVATIVE)
        s.flaw = "its unwind rule is an expression, as for a realigned stack";
    if (s.flaw)
        return APPEND(f->sites, s);
    s.map.form = f->exposes_frame ? TNR_FRAME_MIXED : TNR_FRAME_EXACT;
    s.flaw = f->exposes_frame ? "its function takes the address of a local, so the frame's other "
                                "words are conservative"
                              : NULL;
    s.map.slot_count = reading.last->index;
    /* An argument may be converted to a larger type, or padded. A result may take a register. */
    if (reading.last->argument_words >= __builtin_popcount(ARGUMENT_REGISTERS))
        s.map.argument_size = 2U * WORD * reading.last->argument_words;
    for (size_t i = s.map.slot_count; i-- > 0;)
        if (!APPEND(f->slots, reading.slots[i]))
            return false;
    return APPEND(f->sites, s);
}

bool tnr_analyse(const module *m, size_t number, function *f)
{
    if (!survey(m, number, f) || !survey_other_parts(m, f))
        return false;
    if (f->jumps_by_table)
        survey_tables(m, f);
    FOR_EACH_ITEM (row, f->rows)
        if (row->map.form == TNR_FRAME_CONSERVATIVE && (f->copies_registers || f->is_undecodable))
            row->map.form = TNR_FRAME_COPIES_REGISTERS;
    const char *flaw = flaw_of(m, number, f);
    /* A marked call is never direct, and one that does not return may be followed by anything. */
    FOR_EACH_ITEM (c, f->calls)
        if (c->is_indirect && m->markers.count && !add_site(m, f, c->next, flaw))
            return false;
    size_t used = 0;
    FOR_EACH_ITEM (s, f->sites) {
        s->map.slots = s->map.slot_count ? f->slots.items + used : NULL;
        used += s->map.slot_count;
    }
    return true;
}

void tnr_function_free(function *f)
{
    free(f->rows.items);
    free(f->calls.items);
    free(f->named.items);
    free(f->sites.items);
    free(f->slots.items);
}

const tnr_frame_map *tnr_map_at(const function *f, uintptr_t address, bool is_return)
{
    static const tnr_frame_map unreadable = {.form = TNR_FRAME_UNREADABLE};
    const site *s = is_return ? ITEM_AT(f->sites, address) : NULL;
    const frame_row *row =
        address - is_return < f->end ? ITEM_UP_TO(f->rows, address - is_return) : NULL;
    return s ? &s->map : row ? &row->map : &unreadable;
}
