#include "runtime/options.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collect/embedder.h"
#include "collect/work.h"
#include "fiber/scheduler.h"
#include "platform/error.h"
#include "platform/machine.h"

#define PREFIX "TENURE_"
#define MAX_BYTES (SIZE_MAX / 8)

enum {
    DEFAULT_MAX_TRACERS = 16,
    DEFAULT_PAUSE_US = 400,
    DEFAULT_STOP_TIMEOUT_MS = 10000
};

typedef enum {
    BYTES,
    COUNT,
    SIGNAL,
    SWITCH
} option_type;

typedef struct {
    const char *variable, *member;
    size_t offset;
    option_type type;
    size_t least, most; /* zero is always allowed */
} option;

#define OPTION(variable, member, ...)                                         \
    {                                                                         \
        PREFIX #variable, #member, offsetof(tnr_options, member), __VA_ARGS__ \
    }

static const option table[] = {
    OPTION(MAX_HEAP, max_heap, BYTES, MB, MAX_BYTES),
    OPTION(MIN_HEAP, min_heap, BYTES, MB, MAX_BYTES),
    OPTION(NURSERY, nursery, BYTES, 32 * KB, MAX_BYTES),
    OPTION(PAUSE_US, pause_us, COUNT, 10, UINT32_MAX),
    OPTION(TRACERS, tracers, COUNT, 1, MAX_TRACERS),
    OPTION(WORKERS, workers, COUNT, 1, MAX_WORKERS),
    OPTION(STOP_SIGNAL, stop_signal, SIGNAL, 1, NSIG - 1),
    OPTION(STOP_TIMEOUT_MS, stop_timeout_ms, COUNT, 1, UINT32_MAX),
    OPTION(STRESS, stress, COUNT, 1, UINT32_MAX),
    OPTION(VERIFY, verify, SWITCH, 0, 0),
    OPTION(NEVER_MOVE, never_move, SWITCH, 0, 0),
    OPTION(NO_BARRIER, no_barrier, SWITCH, 0, 0),
    OPTION(NO_PAGE_TRACKING, no_page_tracking, SWITCH, 0, 0),
    OPTION(FINALIZE_ON_DEMAND, finalize_on_demand, SWITCH, 0, 0),
    OPTION(HOSTED_FIBERS, hosted_fibers, SWITCH, 0, 0),
    OPTION(LOG, log, SWITCH, 0, 0),
};

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Whether the text is this word, in either case, with nothing but space around it. */
static bool is_word(const char *text, const char *expected)
{
    text = skip_space(text);
    size_t length = strlen(expected);
    return strncasecmp(text, expected, length) == 0 && !*skip_space(text + length);
}

static bool parse_switch(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (is_word(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool tnr_parse_number(const char *text, bool with_unit, size_t *value)
{
    text = skip_space(text);
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    const char *rest = skip_space(end);
    static const char units[] = "KMGT";
    const char *unit = with_unit && *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (__builtin_mul_overflow(number, unit ? 1ULL << 10 * (unit - units + 1) : 1, value))
        *value = SIZE_MAX;
    if (unit)
        rest++;
    return is_word(rest, "") || (with_unit && is_word(rest, "B")) || (unit && is_word(rest, "iB"));
}

static bool parse_signal(const char *text, size_t *value)
{
    const char *name = skip_space(text);
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigabbrev_np(signal) && is_word(name, sigabbrev_np(signal))) {
            *value = (size_t)signal;
            return true;
        }
    }
    bool real_time = strncasecmp(name, "RTMIN+", 6) == 0;
    bool understood = tnr_parse_number(real_time ? name + 6 : text, false, value);
    if (real_time && *value < NSIG)
        *value += (size_t)SIGRTMIN;
    return understood;
}

static tnr_status parse(const option *o, const char *text, void *member)
{
    static const char *const expected[] = {
        [BYTES] = "a whole number of bytes, perhaps with K, M, G or T",
        [COUNT] = "a whole number",
        [SIGNAL] = "a signal's name or number",
        [SWITCH] = "1 or 0",
    };
    bool understood = o->type == SWITCH   ? parse_switch(text, member)
                      : o->type == SIGNAL ? parse_signal(text, member)
                                          : tnr_parse_number(text, o->type == BYTES, member);
    return understood ? TNR_OK
                      : tnr_fail(TNR_INVALID, "%s is \"%.80s\", but must be %s", o->variable, text,
                                 expected[o->type]);
}

static tnr_status resolve(const option *o, tnr_options *options)
{
    void *member = (char *)options + o->offset;
    const char *text = secure_getenv(o->variable);
    bool overridden = text && *skip_space(text);
    tnr_status status = overridden ? parse(o, text, member) : TNR_OK;
    if (status != TNR_OK || o->type == SWITCH)
        return status;
    size_t value = *(size_t *)member;
    if (value && (value < o->least || value > o->most))
        return tnr_fail(TNR_INVALID, "%s is too %s: it must be from %zu to %zu%s",
                        overridden ? o->variable : o->member, value < o->least ? "small" : "large",
                        o->least, o->most, o->type == BYTES ? " bytes" : "");
    return TNR_OK;
}

/* The edit distance, by the usual table, one row at a time. */
static size_t distance(const char *name, size_t length, const char *known)
{
    size_t row[32];
    size_t width = strlen(known);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t changed = diagonal + (toupper((unsigned char)name[i]) != known[j - 1]);
            diagonal = row[j];
            row[j] = min_size(changed, min_size(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

/* A misspelt option would otherwise be ignored in silence. Names that are like no option, such as a
 * build's TENURE_ROOT, are not ours. */
static tnr_status refuse_misspelling(const char *entry)
{
    size_t length = strcspn(entry, "=");
    const option *near = NULL;
    size_t nearest = 3;
    for (const option *o = table; o < table + COUNT_OF(table); o++) {
        if (length == strlen(o->variable) && strncmp(entry, o->variable, length) == 0)
            return TNR_OK;
        size_t edits = distance(entry, length, o->variable);
        if (edits < nearest && edits * 3 <= strlen(o->member)) {
            nearest = edits;
            near = o;
        }
    }
    return near ? tnr_fail(TNR_INVALID, "%.*s is not an option; did you mean %s?", (int)length,
                           entry, near->variable)
                : TNR_OK;
}

tnr_status tnr_options_resolve(const tnr_options *given, tnr_options *options)
{
    *options = given ? *given : (tnr_options){0};
    tnr_status status = TNR_OK;
    for (char **entry = environ; status == TNR_OK && entry && *entry; entry++)
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) == 0)
            status = refuse_misspelling(*entry);
    for (size_t i = 0; status == TNR_OK && i < COUNT_OF(table); i++)
        status = resolve(&table[i], options);
    if (status != TNR_OK)
        return status;
    if (options->max_heap && options->min_heap > options->max_heap)
        return tnr_fail(TNR_INVALID, "min_heap (%zu) is above max_heap (%zu)", options->min_heap,
                        options->max_heap);
    if (tnr_embedder) /* its clients have no barrier, and rely on addresses */
        options->no_barrier = options->never_move = true;
    if (!options->tracers)
        options->tracers = min_size(tnr_processor_count(), DEFAULT_MAX_TRACERS);
    if (!options->pause_us)
        options->pause_us = DEFAULT_PAUSE_US;
    if (!options->stop_signal)
        options->stop_signal = SIGURG;
    if (!options->stop_timeout_ms)
        options->stop_timeout_ms = DEFAULT_STOP_TIMEOUT_MS;
    return TNR_OK;
}
