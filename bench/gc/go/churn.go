package main

type stampedNode struct {
	left, right *stampedNode
	stamp       uint64
}

func buildStamped(depth int, stamp uint64) *stampedNode {
	if depth == 0 {
		return &stampedNode{stamp: stamp}
	}
	return &stampedNode{buildStamped(depth-1, stamp), buildStamped(depth-1, stamp), stamp}
}

func (tree *stampedNode) total() uint64 {
	if tree == nil {
		return 0
	}
	return tree.stamp + tree.left.total() + tree.right.total()
}

func churn() uint64 {
	const treeDepth, subtreeDepth, replacements = 20, 5, 500000
	root := buildStamped(treeDepth, 0)
	random := lehmer(1)
	for stamp := uint64(1); stamp <= replacements; stamp++ {
		path := random.next()
		parent := root
		for depth := treeDepth; depth > subtreeDepth+1; depth-- {
			if path&1 != 0 {
				parent = parent.right
			} else {
				parent = parent.left
			}
			path >>= 1
		}
		if path&1 != 0 {
			parent.right = buildStamped(subtreeDepth, stamp)
		} else {
			parent.left = buildStamped(subtreeDepth, stamp)
		}
	}
	return root.total()
}
