import java.util.Arrays;

/** Java's dynamic value is Object. Here it is null, an Integer, a Double, a name or a Table. */
final class Dynamic {
    private static final int RECORDS = 800000;
    private static final int FIELDS = 10;
    private static final int FIELD_NAMES = 64;
    private static final int FIRST_CAPACITY = 4;
    private static final int CACHE_SIZE = 20000;
    private static final int KEEP_ONE_IN = 8;

    private static final class Table {
        int count;
        Object[] pairs = new Object[2 * FIRST_CAPACITY];

        /** The index of the pair that holds the key, or of the empty one where it belongs. */
        int find(byte[] key) {
            int mask = pairs.length / 2 - 1;
            for (int i = Text.hashName(key) & mask; ; i = (i + 1) & mask) {
                Object held = pairs[2 * i];
                if (held == null || Arrays.equals((byte[]) held, key)) {
                    return 2 * i;
                }
            }
        }

        void grow() {
            Object[] old = pairs;
            pairs = new Object[2 * old.length];
            for (int i = 0; i < old.length; i += 2) {
                if (old[i] != null) {
                    int at = find((byte[]) old[i]);
                    pairs[at] = old[i];
                    pairs[at + 1] = old[i + 1];
                }
            }
        }

        void set(byte[] key, Object datum) {
            int at = find(key);
            if (pairs[at] == null) {
                pairs[at] = key;
                count++;
            }
            pairs[at + 1] = datum;
            if (4 * count > 3 * (pairs.length / 2)) {
                grow();
            }
        }
    }

    private static Object makeDatum(int number) {
        return switch (number % 3) {
            case 0 -> Integer.valueOf(number & 0xffff);
            case 1 -> Text.makeName(number);
            default -> Double.valueOf((number & 0xffff) * 0.5);
        };
    }

    private static long total(Object[] values) {
        long sum = 0;
        for (Object value : values) {
            if (value instanceof Number number) {
                sum += number.longValue();
            } else if (value instanceof byte[] name) {
                sum += name.length;
            } else if (value instanceof Table table) {
                sum += table.count + total(table.pairs);
            }
        }
        return sum;
    }

    private static Table makeRecord(Lehmer random) {
        Table table = new Table();
        int firstName = random.next() % FIELD_NAMES;
        for (int i = 0; i < FIELDS; i++) {
            table.set(Text.makeName(firstName + i), makeDatum(random.next()));
        }
        return table;
    }

    static long run() {
        Object[] cache = new Object[CACHE_SIZE];
        Lehmer random = new Lehmer();
        long sum = 0;
        for (int i = 0; i < RECORDS; i++) {
            Table table = makeRecord(random);
            sum += table.count;
            if (i % KEEP_ONE_IN == 0) {
                cache[random.next() % CACHE_SIZE] = table;
            }
        }
        return sum + total(cache);
    }
}
