/* A dynamic language's program: it makes small hash tables from strings to boxed floats, integers
 * and strings, as for records, reads them, and keeps one in eight in a cache. */
#include "text.h"
#include "workload.h"

#include <string.h>

enum {
    RECORDS = 800000,
    FIELDS = 10,
    FIELD_NAMES = 64,
    FIRST_CAPACITY = 4,
    CACHE_SIZE = 20000,
    KEEP_ONE_IN = 8
};

/* A table is a vector of its count and its pairs, a vector of keys and values with open addressing.
 */
enum {
    TABLE_COUNT,
    TABLE_PAIRS,
    TABLE_SLOTS
};

static kind object_kind;

void workload_prepare(void)
{
    object_kind = dynamic_kind();
}

static object *object_of(value v)
{
    return (object *)(v - REFERENCE_TAG);
}

static size_t length_of(const object *o)
{
    return o->header >> TYPE_BITS;
}

static object_type type_of(const object *o)
{
    return (object_type)(o->header & ((1U << TYPE_BITS) - 1));
}

static inline value make(mutator *m, object_type type, size_t length, size_t bytes)
{
    object *o = dynamic_new(m, object_kind, type, sizeof(object) + bytes);
    o->header = length << TYPE_BITS | type;
    return (value)o + REFERENCE_TAG;
}

static value make_vector(mutator *m, size_t length)
{
    return make(m, TYPE_VECTOR, length, length * sizeof(value));
}

static value make_name(mutator *m, uint32_t number)
{
    value name = make(m, TYPE_STRING, name_length(number), name_length(number));
    write_name((char *)object_of(name)->slots, number);
    keep_alive(object_of(name));
    return name;
}

static value make_datum(mutator *m, uint32_t number)
{
    if (number % 3 == 0)
        return (value)(number & 0xffff) << 1;
    if (number % 3 == 1)
        return make_name(m, number);
    double real = (number & 0xffff) * 0.5;
    value box = make(m, TYPE_FLOAT, 1, sizeof real);
    memcpy(object_of(box)->slots, &real, sizeof real);
    return box;
}

/* Sums all that a value holds, and frees it if asked. */
static uint64_t total(mutator *m, value v, bool and_free)
{
    if (!(v & REFERENCE_TAG))
        return v >> 1;
    object *o = object_of(v);
    uint64_t sum = 0;
    if (type_of(o) == TYPE_STRING) {
        sum = length_of(o);
    } else if (type_of(o) == TYPE_FLOAT) {
        double real;
        memcpy(&real, o->slots, sizeof real);
        sum = (uint64_t)real;
    } else {
        for (size_t i = 0; i < length_of(o); i++)
            sum += total(m, o->slots[i], and_free);
    }
    keep_alive(o);
    if (and_free)
        release(m, o);
    return sum;
}

static void drop(mutator *m, value v)
{
    if (MANUAL)
        total(m, v, true);
}

/* The pair that holds the key, or the empty one where it belongs. */
static value *find(object *pairs, value key)
{
    const object *name = object_of(key);
    size_t mask = length_of(pairs) / 2 - 1;
    for (size_t i = hash_name((const char *)name->slots) & mask;; i = (i + 1) & mask) {
        value *pair = &pairs->slots[2 * i];
        if (!pair[0] || (object_of(pair[0])->header == name->header &&
                         memcmp(object_of(pair[0])->slots, name->slots, length_of(name)) == 0)) {
            keep_alive(pairs);
            keep_alive(name);
            return pair;
        }
    }
}

static void grow(mutator *m, object *table)
{
    object *old = object_of(table->slots[TABLE_PAIRS]);
    value pairs = make_vector(m, 2 * length_of(old));
    for (size_t i = 0; i < length_of(old); i += 2) {
        if (!old->slots[i])
            continue;
        value *pair = find(object_of(pairs), old->slots[i]);
        STORE(m, pair[0], old->slots[i]);
        STORE(m, pair[1], old->slots[i + 1]);
    }
    STORE(m, table->slots[TABLE_PAIRS], pairs);
    keep_alive(old);
    release(m, old);
}

static void set(mutator *m, object *table, value key, value datum)
{
    object *pairs = object_of(table->slots[TABLE_PAIRS]);
    value *pair = find(pairs, key);
    if (pair[0]) {
        drop(m, key);
        drop(m, pair[1]);
    } else {
        STORE(m, pair[0], key);
        table->slots[TABLE_COUNT] += 1 << 1;
    }
    STORE(m, pair[1], datum);
    size_t count = table->slots[TABLE_COUNT] >> 1;
    if (4 * count > 3 * (length_of(pairs) / 2))
        grow(m, table);
}

static value make_record(mutator *m, uint32_t *random)
{
    value record = make_vector(m, TABLE_SLOTS);
    object *table = object_of(record);
    STORE(m, table->slots[TABLE_PAIRS], make_vector(m, (size_t)2 * FIRST_CAPACITY));
    uint32_t first_name = next_random(random) % FIELD_NAMES;
    for (uint32_t i = 0; i < FIELDS; i++) {
        value key = make_name(m, first_name + i);
        set(m, table, key, make_datum(m, next_random(random)));
    }
    return record;
}

uint64_t workload_run(mutator *m)
{
    value cache = make_vector(m, CACHE_SIZE);
    uint32_t random = 1;
    uint64_t sum = 0;
    for (int i = 0; i < RECORDS; i++) {
        value record = make_record(m, &random);
        sum += object_of(record)->slots[TABLE_COUNT] >> 1;
        if (i % KEEP_ONE_IN == 0) {
            value *place = &object_of(cache)->slots[next_random(&random) % CACHE_SIZE];
            drop(m, *place);
            STORE(m, *place, record);
        } else {
            drop(m, record);
        }
    }
    return sum + total(m, cache, MANUAL);
}
