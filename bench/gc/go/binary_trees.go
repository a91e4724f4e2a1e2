package main

type pair struct {
	left, right *pair
}

func buildPairs(depth int) *pair {
	if depth == 0 {
		return &pair{}
	}
	return &pair{buildPairs(depth - 1), buildPairs(depth - 1)}
}

func (tree *pair) count() uint64 {
	if tree.left == nil {
		return 1
	}
	return 1 + tree.left.count() + tree.right.count()
}

func binaryTrees() uint64 {
	const minDepth, maxDepth = 4, 18
	sum := buildPairs(maxDepth + 1).count()
	lasting := buildPairs(maxDepth)
	for depth := minDepth; depth <= maxDepth; depth += 2 {
		for i := 0; i < 1<<(maxDepth-depth+minDepth); i++ {
			sum += buildPairs(depth).count()
		}
	}
	return sum + lasting.count()
}
