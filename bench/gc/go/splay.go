package main

const (
	payloadDepth   = 4
	payloadNumbers = 10
)

type payload struct {
	left, right *payload
	numbers     *[payloadNumbers]int32
}

type splayNode struct {
	left, right *splayNode
	payload     *payload
	key         uint32
}

func makePayload(depth int, seed int32) *payload {
	if depth == 0 {
		numbers := new([payloadNumbers]int32)
		for i := range numbers {
			numbers[i] = seed + int32(i)
		}
		return &payload{numbers: numbers}
	}
	return &payload{left: makePayload(depth-1, seed), right: makePayload(depth-1, seed+1)}
}

func (p *payload) total() uint64 {
	if p.numbers != nil {
		return uint64(p.numbers[payloadNumbers-1])
	}
	return p.left.total() + p.right.total()
}

// splay brings the key, or the last node on the way to it, to the root.
func (root *splayNode) splay(key uint32) *splayNode {
	if child := root.left; key < root.key && child != nil {
		if key < child.key && child.left != nil {
			top := child.left.splay(key)
			root.left, child.right = child.right, root
			child.left, top.right = top.right, child
			return top
		}
		if key > child.key && child.right != nil {
			top := child.right.splay(key)
			child.right, root.left = top.left, top.right
			top.left, top.right = child, root
			return top
		}
		root.left, child.right = child.right, root
		return child
	}
	if child := root.right; key > root.key && child != nil {
		if key > child.key && child.right != nil {
			top := child.right.splay(key)
			root.right, child.left = child.left, root
			child.right, top.left = top.left, child
			return top
		}
		if key < child.key && child.left != nil {
			top := child.left.splay(key)
			child.left, root.right = top.right, top.left
			top.right, top.left = child, root
			return top
		}
		root.right, child.left = child.left, root
		return child
	}
	return root
}

func (root *splayNode) insert(key uint32) *splayNode {
	node := &splayNode{payload: makePayload(payloadDepth, int32(key&0xffff)), key: key}
	if root == nil {
		return node
	}
	root = root.splay(key)
	if key > root.key {
		node.left, node.right, root.right = root, root.right, nil
	} else {
		node.left, node.right, root.left = root.left, root, nil
	}
	return node
}

func (root *splayNode) removePredecessor() *splayNode {
	if root.left == nil {
		return root.right
	}
	root.left = root.left.splay(root.key).left
	return root
}

func (root *splayNode) total() uint64 {
	if root == nil {
		return 0
	}
	return uint64(root.key) + root.payload.total() + root.left.total() + root.right.total()
}

func splayTree() uint64 {
	const size, steps = 20000, 400000
	random := lehmer(1)
	var root *splayNode
	for i := 0; i < size; i++ {
		root = root.insert(random.next())
	}
	for i := 0; i < steps; i++ {
		root = root.insert(random.next()).removePredecessor()
	}
	return root.total()
}
