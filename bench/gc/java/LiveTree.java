final class LiveTree {
    private static final int LIVE_DEPTH = 10;
    private static final int GARBAGE_DEPTH = 3;
    private static final int GARBAGE_TREES = 1000000;

    private record Quad(Quad a, Quad b, Quad c, Quad d) {}

    private static Quad build(int depth) {
        if (depth == 0) {
            return new Quad(null, null, null, null);
        }
        Quad a = build(depth - 1);
        Quad b = build(depth - 1);
        Quad c = build(depth - 1);
        Quad d = build(depth - 1);
        return new Quad(a, b, c, d);
    }

    private static long count(Quad q) {
        return q == null ? 0 : 1 + count(q.a) + count(q.b) + count(q.c) + count(q.d);
    }

    static long run() {
        Quad live = build(LIVE_DEPTH);
        long sum = 0;
        for (int i = 0; i < GARBAGE_TREES; i++) {
            sum += count(build(GARBAGE_DEPTH).d.a);
        }
        return sum + count(live);
    }
}
