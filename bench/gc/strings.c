/* Chained hash tables from strings to strings. Each table grows from empty as random keys are
 * set, and the last few tables stay alive. */
#include "text.h"
#include "workload.h"

#include <string.h>

enum {
    TABLES = 200,
    KEPT_TABLES = 16,
    KEYS = 16384,
    UPDATES = 30000,
    FIRST_CAPACITY = 8
};

typedef struct {
    size_t length;
    char text[];
} string;

typedef struct entry {
    struct entry *next;
    string *key, *value;
    uint64_t hash;
} entry;

typedef struct {
    size_t capacity, count;
    entry *buckets[];
} table;

static kind string_kind, entry_kind, table_kind;

void workload_prepare(void)
{
    string_kind = ARRAY_KIND(string, text, RAW);
    entry_kind = KIND(entry, next, key, value);
    table_kind = ARRAY_KIND(table, buckets, POINTER);
}

static string *make_name(mutator *m, uint32_t number)
{
    string *name = NEW_ARRAY(m, string_kind, string, text, name_length(number));
    name->length = name_length(number);
    write_name(name->text, number);
    return name;
}

static table *make_table(mutator *m, size_t capacity)
{
    table *t = NEW_ARRAY(m, table_kind, table, buckets, capacity);
    t->capacity = capacity;
    t->count = 0;
    return t;
}

static table *grow(mutator *m, table *old)
{
    table *t = make_table(m, 2 * old->capacity);
    t->count = old->count;
    for (size_t i = 0; i < old->capacity; i++) {
        for (entry *e = old->buckets[i], *next; e; e = next) {
            entry **bucket = &t->buckets[e->hash & (t->capacity - 1)];
            next = e->next;
            STORE(m, e->next, *bucket);
            STORE(m, *bucket, e);
        }
    }
    release(m, old);
    return t;
}

static table *set(mutator *m, table *t, string *key, string *datum)
{
    uint64_t hash = hash_name(key->text);
    entry **bucket = &t->buckets[hash & (t->capacity - 1)];
    for (entry *e = *bucket; e; e = e->next) {
        if (e->hash == hash && e->key->length == key->length &&
            memcmp(e->key->text, key->text, key->length) == 0) {
            release(m, e->value);
            release(m, key);
            STORE(m, e->value, datum);
            return t;
        }
    }
    STORE(m, *bucket, NEW(m, entry_kind, entry, *bucket, key, datum, hash));
    return ++t->count > t->capacity ? grow(m, t) : t;
}

/* Sums the values of a table that is not needed afterwards. */
static uint64_t consume(mutator *m, table *t)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < t->capacity; i++) {
        for (entry *e = t->buckets[i], *next; e; e = next) {
            next = e->next;
            sum += e->value->length + (uint8_t)e->value->text[1];
            release(m, e->key);
            release(m, e->value);
            release(m, e);
        }
    }
    release(m, t);
    return sum;
}

uint64_t workload_run(mutator *m)
{
    table *kept[KEPT_TABLES] = {NULL};
    uint32_t random = 1;
    uint64_t sum = 0;
    for (int round = 0; round < TABLES; round++) {
        table *t = make_table(m, FIRST_CAPACITY);
        for (int i = 0; i < UPDATES; i++) {
            string *key = make_name(m, next_random(&random) % KEYS);
            t = set(m, t, key, make_name(m, next_random(&random)));
        }
        sum += t->count;
        if (MANUAL && kept[round % KEPT_TABLES])
            consume(m, kept[round % KEPT_TABLES]);
        kept[round % KEPT_TABLES] = t;
    }
    for (int i = 0; i < KEPT_TABLES; i++)
        sum += consume(m, kept[i]);
    return sum;
}
