package main

type quad struct {
	a, b, c, d *quad
}

func buildQuads(depth int) *quad {
	if depth == 0 {
		return &quad{}
	}
	below := depth - 1
	return &quad{buildQuads(below), buildQuads(below), buildQuads(below), buildQuads(below)}
}

func (q *quad) count() uint64 {
	if q == nil {
		return 0
	}
	return 1 + q.a.count() + q.b.count() + q.c.count() + q.d.count()
}

func liveTree() (sum uint64) {
	const liveDepth, garbageDepth, garbageTrees = 10, 3, 1000000
	live := buildQuads(liveDepth)
	for i := 0; i < garbageTrees; i++ {
		sum += buildQuads(garbageDepth).d.a.count()
	}
	return sum + live.count()
}
