final class Splay {
    private static final int SIZE = 20000;
    private static final int PAYLOAD_DEPTH = 4;
    private static final int STEPS = 400000;
    private static final int NUMBERS = 10;

    private record Payload(Payload left, Payload right, int[] numbers) {
        long total() {
            return numbers != null ? numbers[NUMBERS - 1] : left.total() + right.total();
        }
    }

    private static final class Node {
        Node left;
        Node right;
        final Payload payload;
        final int key;

        Node(Node left, Node right, Payload payload, int key) {
            this.left = left;
            this.right = right;
            this.payload = payload;
            this.key = key;
        }
    }

    private static Payload makePayload(int depth, int seed) {
        if (depth == 0) {
            int[] numbers = new int[NUMBERS];
            for (int i = 0; i < NUMBERS; i++) {
                numbers[i] = seed + i;
            }
            return new Payload(null, null, numbers);
        }
        Payload left = makePayload(depth - 1, seed);
        Payload right = makePayload(depth - 1, seed + 1);
        return new Payload(left, right, null);
    }

    /** Brings the key, or the last node on the way to it, to the root. */
    private static Node splay(Node root, int key) {
        if (key < root.key && root.left != null) {
            Node child = root.left;
            if (key < child.key && child.left != null) {
                Node top = splay(child.left, key);
                root.left = child.right;
                child.right = root;
                child.left = top.right;
                top.right = child;
                return top;
            }
            if (key > child.key && child.right != null) {
                Node top = splay(child.right, key);
                child.right = top.left;
                root.left = top.right;
                top.left = child;
                top.right = root;
                return top;
            }
            root.left = child.right;
            child.right = root;
            return child;
        }
        if (key > root.key && root.right != null) {
            Node child = root.right;
            if (key > child.key && child.right != null) {
                Node top = splay(child.right, key);
                root.right = child.left;
                child.left = root;
                child.right = top.left;
                top.left = child;
                return top;
            }
            if (key < child.key && child.left != null) {
                Node top = splay(child.left, key);
                child.left = top.right;
                root.right = top.left;
                top.right = child;
                top.left = root;
                return top;
            }
            root.right = child.left;
            child.left = root;
            return child;
        }
        return root;
    }

    private static Node insert(Node root, int key) {
        Payload payload = makePayload(PAYLOAD_DEPTH, key & 0xffff);
        if (root == null) {
            return new Node(null, null, payload, key);
        }
        Node top = splay(root, key);
        Node node;
        if (key > top.key) {
            node = new Node(top, top.right, payload, key);
            top.right = null;
        } else {
            node = new Node(top.left, top, payload, key);
            top.left = null;
        }
        return node;
    }

    private static Node removePredecessor(Node root) {
        if (root.left == null) {
            return root.right;
        }
        root.left = splay(root.left, root.key).left;
        return root;
    }

    private static long total(Node tree) {
        if (tree == null) {
            return 0;
        }
        return tree.key + tree.payload.total() + total(tree.left) + total(tree.right);
    }

    static long run() {
        Lehmer random = new Lehmer();
        Node root = null;
        for (int i = 0; i < SIZE; i++) {
            root = insert(root, random.next());
        }
        for (int i = 0; i < STEPS; i++) {
            root = removePredecessor(insert(root, random.next()));
        }
        return total(root);
    }
}
