/* The collector's source of maps. A function is analysed when a stop first finds it on a stack,
 * after that stop, so a program pays nothing for the code that it does not collect under.
 *
 * A stop may land anywhere in the learner, and reads what that has published: a module or a
 * function is linked in only once it is whole, and is freed only once it is unlinked.
 *
 * A library may be replaced by another at the same address between any two stops, and the loader's
 * lock cannot be had in one. So in each stop, a function that could be unloaded is first compared
 * with a copy of its code and its markers.
 */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <tenure/exact.h>

#include "analysis.h"

enum {
    QUESTIONS = 1 << 13,
    QUESTION_PROBES = 8
};

typedef struct {
    address_range range;
    char *bytes;
} snapshot;

typedef struct {
    function function;
    snapshot code, records;
    uint64_t checked_in; /* a stop */
} known_function;

typedef struct known_module {
    _Atomic(struct known_module *) next;
    struct dl_find_object identity;
    bool lasts;
    atomic_bool is_replaced;
    module module;
    uintptr_t *starts; /* of its functions */
    size_t function_count;
    uintptr_t code_end;
    _Atomic(known_function *) *functions; /* null until known */
} known_module;

static _Atomic(known_module *) modules;
static _Atomic uintptr_t questions[QUESTIONS];
static atomic_bool any_questions;
static pthread_mutex_t learner = PTHREAD_MUTEX_INITIALIZER;
static unsigned long long unloads; /* that the loader had made when the modules were read */
static image program, libc;        /* which are never unloaded */
static bool is_forked;

/* With the world stopped. */

static void ask(uintptr_t address)
{
    for (size_t probe = 0; probe < QUESTION_PROBES; probe++) {
        _Atomic uintptr_t *question =
            &questions[((address * UINT64_C(0x9e3779b97f4a7c15) >> 40) + probe) % QUESTIONS];
        if (!*question || *question == address) {
            *question = address;
            break;
        }
    }
    any_questions = true;
}

static bool is_the_same(const struct dl_find_object *a, const struct dl_find_object *b)
{
    return a->dlfo_map_start == b->dlfo_map_start && a->dlfo_map_end == b->dlfo_map_end &&
           a->dlfo_eh_frame == b->dlfo_eh_frame;
}

static known_module *module_of(const struct dl_find_object *identity)
{
    known_module *m = modules;
    while (m && (m->is_replaced || !is_the_same(&m->identity, identity)))
        m = m->next;
    return m;
}

static _Atomic(known_function *) *function_up_to(const known_module *m, uintptr_t address)
{
    const uintptr_t *start = item_up_to(m->starts, m->function_count, sizeof *start, address);
    return start ? &m->functions[start - m->starts] : NULL;
}

static bool is_unchanged(const snapshot *s)
{
    return !s->bytes ||
           memcmp(s->bytes, (const void *)s->range.low, s->range.high - s->range.low) == 0;
}

/* Null if it is not known yet, or is not code that has unwind tables. */
static known_function *look_up(uintptr_t address, known_module **owner, bool *is_code)
{
    struct dl_find_object identity;
    *is_code = _dl_find_object((void *)address, &identity) == 0;
    known_module *m = *owner = *is_code ? module_of(&identity) : NULL;
    _Atomic(known_function *) *entry = m ? function_up_to(m, address) : NULL;
    *is_code = m ? entry != NULL && address < m->code_end : *is_code;
    return *is_code && entry ? *entry : NULL;
}

static const tnr_frame_map *find(uintptr_t address, bool is_return, uint64_t stop)
{
    static const tnr_frame_map unreadable = {.form = TNR_FRAME_UNREADABLE};
    known_module *m;
    bool is_code;
    known_function *f = look_up(address - is_return, &m, &is_code);
    if (f && f->checked_in != stop && !(is_unchanged(&f->code) && is_unchanged(&f->records))) {
        m->is_replaced = true;
        f = NULL;
    }
    if (f) {
        f->checked_in = stop;
        return tnr_map_at(&f->function, address, is_return);
    }
    if (!is_code)
        return &unreadable;
    ask(address - is_return);
    return NULL;
}

/* It may be a return address, or where a signal landed. */
static void notice(uintptr_t word)
{
    known_module *m;
    bool is_code;
    for (uintptr_t back = 0; back < 2; back++)
        if (!look_up(word - back, &m, &is_code) && is_code)
            ask(word - back);
}

static bool has_questions(void)
{
    return any_questions;
}

/* With the world running, and the loader's lock, so that nothing is unloaded. */

static const char *name_at(uintptr_t address)
{
    const uintptr_t copiers[] = {(uintptr_t)(setjmp), (uintptr_t)_setjmp, (uintptr_t)__sigsetjmp,
                                 (uintptr_t)getcontext, (uintptr_t)swapcontext};
    for (size_t i = 0; i < sizeof copiers / sizeof *copiers; i++)
        if (address == copiers[i])
            return "setjmp";
    return NULL;
}

static void free_function(known_function *f)
{
    if (!f)
        return;
    tnr_function_free(&f->function);
    free(f->code.bytes);
    free(f->records.bytes);
    free(f);
}

static void free_module(known_module *m)
{
    for (size_t i = 0; i < m->function_count; i++)
        free_function(m->functions[i]);
    tnr_module_close(&m->module);
    free((void *)m->functions);
    free(m->starts);
    free(m);
}

/* After any unloading, all that could have gone is read again: its markers are in its memory. */
static void drop_stale_modules(bool any_has_gone)
{
    for (_Atomic(known_module *) *link = &modules; *link;) {
        known_module *m = *link;
        if (m->is_replaced || (any_has_gone && !m->lasts)) {
            *link = m->next;
            free_module(m);
        } else {
            link = &m->next;
        }
    }
}

static bool contains(const image *file, uintptr_t address)
{
    return tnr_image_from(file, address).high > address;
}

static bool index_functions(known_module *m)
{
    size_t count = tnr_module_open(&m->module) ? 0 : m->module.tables.function_count;
    m->starts = calloc(count + 1, sizeof *m->starts);
    m->functions = calloc(count + 1, sizeof *m->functions);
    if (!m->starts || !m->functions)
        return false;
    for (size_t i = 0; i < count; i++)
        m->starts[i] = tnr_function_start(&m->module.tables, i);
    m->function_count = count;
    m->code_end = count ? tnr_image_from(&m->module.file, m->starts[count - 1]).high : 0;
    return true;
}

static known_module *add_module(const image *file, const struct dl_find_object *identity)
{
    known_module *m = calloc(1, sizeof *m);
    if (!m)
        return NULL;
    uintptr_t start = (uintptr_t)identity->dlfo_eh_frame;
    m->identity = *identity;
    m->module = (module){*file, .name_at = name_at};
    m->lasts = contains(&program, start) || contains(&libc, start);
    if (!index_functions(m)) {
        free_module(m);
        return NULL;
    }
    m->next = modules;
    modules = m;
    return m;
}

static bool take_snapshot(snapshot *s, const image *file)
{
    size_t size = s->range.high - s->range.low;
    return s->range.low >= s->range.high ||
           ((s->bytes = malloc(size)) && tnr_image_read(file, s->range.low, s->bytes, size));
}

static address_range records_of(const module *m, const function *f)
{
    address_range records = {UINTPTR_MAX, 0};
    for (size_t i = COUNT_BELOW(m->markers, f->start);
         i < m->markers.count && m->markers.items[i].address < f->end; i++) {
        const marker *each = &m->markers.items[i];
        uintptr_t end = (uintptr_t)strchr(each->operand, '\0');
        records.low = each->record < records.low ? each->record : records.low;
        records.high = end > records.high ? end : records.high;
    }
    return records;
}

static known_function *learn_function(const known_module *m, size_t number)
{
    known_function *f = calloc(1, sizeof *f);
    bool whole = f && tnr_analyse(&m->module, number, &f->function);
    if (whole && !m->lasts) {
        f->code.range = (address_range){f->function.start, f->function.end};
        f->records.range = records_of(&m->module, &f->function);
        whole =
            take_snapshot(&f->code, &m->module.file) && take_snapshot(&f->records, &m->module.file);
    }
    if (!whole) {
        free_function(f);
        return NULL;
    }
    FOR_EACH_ITEM (row, f->function.rows)
        row->map.lasts = m->lasts;
    FOR_EACH_ITEM (s, f->function.sites)
        s->map.lasts = m->lasts;
    return f;
}

static void answer(const image *file, uintptr_t address)
{
    struct dl_find_object identity;
    if (_dl_find_object((void *)address, &identity) != 0)
        return;
    known_module *m = module_of(&identity);
    m = m ? m : add_module(file, &identity);
    _Atomic(known_function *) *entry =
        m && address < m->code_end ? function_up_to(m, address) : NULL;
    if (entry && !*entry)
        *entry = learn_function(m, (size_t)(entry - m->functions));
}

typedef LIST(uintptr_t) address_list;

static image image_of(const struct dl_phdr_info *info)
{
    return (image){info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
}

static void answer_about(const image *file, const address_list *asked)
{
    FOR_EACH_ITEM (address, *asked)
        if (contains(file, *address))
            answer(file, *address);
}

static int answer_about_module(struct dl_phdr_info *info, size_t size, void *asked)
{
    (void)size;
    drop_stale_modules(info->dlpi_subs != unloads);
    unloads = info->dlpi_subs;
    const image file = image_of(info);
    answer_about(&file, asked);
    return 0;
}

static void learn(void)
{
    if (pthread_mutex_trylock(&learner) != 0)
        return;
    any_questions = false;
    address_list asked = {0};
    for (size_t i = 0; i < QUESTIONS; i++)
        if (questions[i] && !APPEND(asked, atomic_exchange(&questions[i], 0)))
            break;
    if (is_forked) { /* a thread that is gone may hold the loader's lock */
        answer_about(&program, &asked);
        answer_about(&libc, &asked);
    } else {
        dl_iterate_phdr(answer_about_module, &asked);
    }
    free(asked.items);
    pthread_mutex_unlock(&learner);
}

static int note_if_lasting(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    const image file = image_of(info);
    if (contains(&file, getauxval(AT_PHDR)))
        program = file;
    if (contains(&file, (uintptr_t)gnu_get_libc_version()))
        libc = file;
    return 0;
}

static void hold_learner(void)
{
    pthread_mutex_lock(&learner);
}

static void release_learner(void)
{
    pthread_mutex_unlock(&learner);
}

static void in_child(void)
{
    is_forked = true;
    release_learner();
}

static bool watches_forks;

/* The runtime has registered its handlers by now, so this one runs before that stops the world. */
static void set_up(void)
{
    dl_iterate_phdr(note_if_lasting, NULL);
    watches_forks = pthread_atfork(hold_learner, release_learner, in_child) == 0;
}

tnr_status tnr_use_stack_maps(tnr_thread *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    if (!watches_forks)
        return TNR_NO_MEMORY;
    static const tnr_frame_source source = {find, notice, has_questions, learn};
    return tnr_set_frame_source(self, &source);
}
