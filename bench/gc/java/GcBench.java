final class GcBench {
    private static final int STRETCH_DEPTH = 18;
    private static final int LASTING_DEPTH = 16;
    private static final int ARRAY_LENGTH = 500000;
    private static final int MIN_DEPTH = 4;
    private static final int MAX_DEPTH = 16;
    private static final int ROUNDS = 5;

    private static final class Node {
        Node left;
        Node right;
        int i;
        int j;

        Node(Node left, Node right, int i) {
            this.left = left;
            this.right = right;
            this.i = i;
        }
    }

    private static void populate(Node parent, int depth) {
        if (depth == 0) {
            return;
        }
        parent.left = new Node(null, null, depth);
        parent.right = new Node(null, null, depth);
        populate(parent.left, depth - 1);
        populate(parent.right, depth - 1);
    }

    private static Node topDown(int depth) {
        Node root = new Node(null, null, depth + 1);
        populate(root, depth);
        return root;
    }

    private static Node bottomUp(int depth) {
        if (depth == 0) {
            return new Node(null, null, 1);
        }
        Node left = bottomUp(depth - 1);
        Node right = bottomUp(depth - 1);
        return new Node(left, right, depth + 1);
    }

    private static long leftmostSum(Node tree) {
        long sum = 0;
        for (Node node = tree; node != null; node = node.left) {
            sum += node.i;
        }
        return sum;
    }

    private static long total(Node tree) {
        return tree == null ? 0 : tree.i + total(tree.left) + total(tree.right);
    }

    private static int treeSize(int depth) {
        return (2 << depth) - 1;
    }

    static long run() {
        long sum = leftmostSum(bottomUp(STRETCH_DEPTH));
        Node lasting = topDown(LASTING_DEPTH);
        double[] array = new double[ARRAY_LENGTH];
        for (int i = 0; i < ARRAY_LENGTH; i++) {
            array[i] = i * 0.5;
        }
        for (int round = 0; round < ROUNDS; round++) {
            for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2) {
                int trees = 2 * treeSize(STRETCH_DEPTH) / treeSize(depth);
                for (int i = 0; i < trees; i++) {
                    sum += leftmostSum(topDown(depth));
                }
                for (int i = 0; i < trees; i++) {
                    sum += leftmostSum(bottomUp(depth));
                }
            }
        }
        return sum + total(lasting) + (long) array[1000];
    }
}
