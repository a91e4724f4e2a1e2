final class Churn {
    private static final int DEPTH = 20;
    private static final int SUBTREE_DEPTH = 5;
    private static final int REPLACEMENTS = 500000;

    private static final class Node {
        Node left;
        Node right;
        final long stamp;

        Node(Node left, Node right, long stamp) {
            this.left = left;
            this.right = right;
            this.stamp = stamp;
        }
    }

    private static Node build(int depth, long stamp) {
        if (depth == 0) {
            return new Node(null, null, stamp);
        }
        Node left = build(depth - 1, stamp);
        Node right = build(depth - 1, stamp);
        return new Node(left, right, stamp);
    }

    private static long total(Node tree) {
        return tree == null ? 0 : tree.stamp + total(tree.left) + total(tree.right);
    }

    static long run() {
        Node root = build(DEPTH, 0);
        Lehmer random = new Lehmer();
        for (int stamp = 1; stamp <= REPLACEMENTS; stamp++) {
            int path = random.next();
            Node parent = root;
            for (int depth = DEPTH; depth > SUBTREE_DEPTH + 1; depth--, path >>= 1) {
                parent = (path & 1) != 0 ? parent.right : parent.left;
            }
            Node subtree = build(SUBTREE_DEPTH, stamp);
            if ((path & 1) != 0) {
                parent.right = subtree;
            } else {
                parent.left = subtree;
            }
        }
        return total(root);
    }
}
