import java.util.Arrays;

final class Strings {
    private static final int TABLES = 200;
    private static final int KEPT_TABLES = 16;
    private static final int KEYS = 16384;
    private static final int UPDATES = 30000;
    private static final int FIRST_CAPACITY = 8;

    private static final class Entry {
        Entry next;
        final byte[] key;
        byte[] value;
        final int hash;

        Entry(Entry next, byte[] key, byte[] value, int hash) {
            this.next = next;
            this.key = key;
            this.value = value;
            this.hash = hash;
        }
    }

    private static final class Table {
        int count;
        Entry[] buckets = new Entry[FIRST_CAPACITY];

        void grow() {
            Entry[] grown = new Entry[2 * buckets.length];
            for (Entry entry : buckets) {
                while (entry != null) {
                    Entry next = entry.next;
                    int bucket = entry.hash & (grown.length - 1);
                    entry.next = grown[bucket];
                    grown[bucket] = entry;
                    entry = next;
                }
            }
            buckets = grown;
        }

        void set(byte[] key, byte[] value) {
            int hash = Text.hashName(key);
            int bucket = hash & (buckets.length - 1);
            for (Entry entry = buckets[bucket]; entry != null; entry = entry.next) {
                if (entry.hash == hash && Arrays.equals(entry.key, key)) {
                    entry.value = value;
                    return;
                }
            }
            buckets[bucket] = new Entry(buckets[bucket], key, value, hash);
            if (++count > buckets.length) {
                grow();
            }
        }

        long total() {
            long sum = 0;
            for (Entry first : buckets) {
                for (Entry entry = first; entry != null; entry = entry.next) {
                    sum += entry.value.length + entry.value[1];
                }
            }
            return sum;
        }
    }

    private static Table makeTable(Lehmer random) {
        Table table = new Table();
        for (int i = 0; i < UPDATES; i++) {
            table.set(Text.makeName(random.next() % KEYS), Text.makeName(random.next()));
        }
        return table;
    }

    static long run() {
        Table[] kept = new Table[KEPT_TABLES];
        Lehmer random = new Lehmer();
        long sum = 0;
        for (int round = 0; round < TABLES; round++) {
            Table table = makeTable(random);
            sum += table.count;
            kept[round % KEPT_TABLES] = table;
        }
        for (Table table : kept) {
            sum += table.total();
        }
        return sum;
    }
}
