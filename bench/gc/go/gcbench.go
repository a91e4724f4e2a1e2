package main

type benchNode struct {
	left, right *benchNode
	i, j        int32
}

func (parent *benchNode) populate(depth int32) {
	if depth == 0 {
		return
	}
	parent.left = &benchNode{i: depth}
	parent.right = &benchNode{i: depth}
	parent.left.populate(depth - 1)
	parent.right.populate(depth - 1)
}

func topDown(depth int32) *benchNode {
	root := &benchNode{i: depth + 1}
	root.populate(depth)
	return root
}

func bottomUp(depth int32) *benchNode {
	if depth == 0 {
		return &benchNode{i: 1}
	}
	return &benchNode{left: bottomUp(depth - 1), right: bottomUp(depth - 1), i: depth + 1}
}

func (tree *benchNode) leftmostSum() (sum uint64) {
	for ; tree != nil; tree = tree.left {
		sum += uint64(tree.i)
	}
	return sum
}

func (tree *benchNode) total() uint64 {
	if tree == nil {
		return 0
	}
	return uint64(tree.i) + tree.left.total() + tree.right.total()
}

func treeSize(depth int32) int {
	return 2<<depth - 1
}

func gcbench() uint64 {
	const (
		stretchDepth = 18
		lastingDepth = 16
		arrayLength  = 500000
		minDepth     = 4
		maxDepth     = 16
		rounds       = 5
	)
	sum := bottomUp(stretchDepth).leftmostSum()
	lasting := topDown(lastingDepth)
	array := make([]float64, arrayLength)
	for i := range array {
		array[i] = float64(i) * 0.5
	}
	for round := 0; round < rounds; round++ {
		for depth := int32(minDepth); depth <= maxDepth; depth += 2 {
			trees := 2 * treeSize(stretchDepth) / treeSize(depth)
			for i := 0; i < trees; i++ {
				sum += topDown(depth).leftmostSum()
			}
			for i := 0; i < trees; i++ {
				sum += bottomUp(depth).leftmostSum()
			}
		}
	}
	return sum + lasting.total() + uint64(array[1000])
}
