final class BinaryTrees {
    private static final int MIN_DEPTH = 4;
    private static final int MAX_DEPTH = 18;

    private record Node(Node left, Node right) {
        long count() {
            return left == null ? 1 : 1 + left.count() + right.count();
        }
    }

    private static Node build(int depth) {
        if (depth == 0) {
            return new Node(null, null);
        }
        // Building the children first lets the JIT fill the new node without write barriers.
        Node left = build(depth - 1);
        Node right = build(depth - 1);
        return new Node(left, right);
    }

    static long run() {
        long sum = build(MAX_DEPTH + 1).count();
        Node lasting = build(MAX_DEPTH);
        for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2) {
            for (int i = 0; i < 1 << (MAX_DEPTH - depth + MIN_DEPTH); i++) {
                sum += build(depth).count();
            }
        }
        return sum + lasting.count();
    }
}
