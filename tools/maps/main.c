/* tenure-maps: prints a binary's stack maps, and checks how it uses the macros. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>

#include "checks.h"

static const char usage[] =
    "usage: tenure-maps [--quiet] [--strict] BINARY\n"
    "Prints the stack maps of an executable or shared object, the calls that are not exact, and\n"
    "mistakes. Exits with 1 if there are errors, and with 2 if the file cannot be read.\n"
    "  --quiet   leave out the maps\n"
    "  --strict  also fail on warnings, on calls that are not exact, and if none is\n";

static void print_map(const tnr_frame_map *map)
{
    printf(": frame %s+%u",
           tnr_register_name(map->is_from_frame_pointer ? FRAME_POINTER : STACK_POINTER),
           map->size);
    for (size_t i = 0; i < map->saved_count; i++)
        printf("%s%s@%d", i ? " " : "; saves ", tnr_register_name(map->saved[i].number),
               map->saved[i].offset);
    for (size_t i = 0; i < map->slot_count; i++) {
        const tnr_frame_slot *slot = &map->slots[i];
        printf("%s%s ", i ? ", " : "; ", slot->type == TNR_VALUE ? "value" : "pointer");
        if (slot->is_in_memory)
            printf("[%s%+d]", tnr_register_name(slot->number), slot->offset);
        else
            fputs(tnr_register_name(slot->number), stdout);
    }
    puts(map->slot_count ? "" : "; no references");
}

typedef struct {
    size_t exact, inexact;
} tally;

static void print_flaw(tally *sites, uintptr_t address, const char *flaw)
{
    print_place(address);
    printf(": not exact: %s\n", flaw);
    sites->inexact++;
}

static tally print_sites(const binary *b, bool is_quiet)
{
    const marker_list *markers = &b->module.markers;
    bool *is_reached = calloc(markers->count + 1, sizeof *is_reached);
    need_memory(is_reached);
    tally sites = {0};
    FOR_EACH_ITEM (f, b->functions) {
        FOR_EACH_ITEM (s, f->sites) {
            is_reached[s->last - markers->items] = true;
            if (!is_quiet && s->map.form >= TNR_FRAME_MIXED) {
                print_place(s->return_address);
                print_map(&s->map);
            }
            if (s->flaw)
                print_flaw(&sites, s->return_address, s->flaw);
            sites.exact += !s->flaw;
        }
    }
    FOR_EACH_ITEM (m, *markers)
        if (m->type == TNR_RAW && !is_reached[m - markers->items])
            print_flaw(
                &sites, m->address + 1,
                function_at(b, m->address)
                    ? "the compiler has put a branch or another call between the call and its marks"
                    : "its function has no unwind table; compile with "
                      "-fasynchronous-unwind-tables");
    free(is_reached);
    return sites;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{.name = "quiet", .val = 'q'},
                                            {.name = "strict", .val = 's'},
                                            {.name = "help", .val = 'h'},
                                            {0}};
    bool is_quiet = false, is_strict = false;
    int option;
    while ((option = getopt_long(argc, argv, "qsh", options, NULL)) == 'q' || option == 's')
        *(option == 'q' ? &is_quiet : &is_strict) = true;
    if (option != -1 || optind != argc - 1) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_TROUBLE;
    }
    const binary *b = load_binary(argv[optind]);
    tally sites = print_sites(b, is_quiet);
    findings found = {0};
    check_calls(b, &found);
    FOR_EACH_ITEM (f, b->functions)
        check_for_stale_references(b, f, &found);
    printf("%zu of %zu marked calls are exact; errors: %zu; warnings: %zu\n", sites.exact,
           sites.exact + sites.inexact, found.errors, found.warnings);
    if (fflush(stdout) != 0)
        err(EXIT_TROUBLE, "cannot write");
    return found.errors || (is_strict && (found.warnings || sites.inexact || !sites.exact))
               ? EXIT_MISTAKES
               : 0;
}
