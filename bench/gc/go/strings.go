package main

type entry struct {
	next       *entry
	key, value string
	hash       uint32
}

// A built-in map has no object for each entry, so it would give the collector different work.
type chainedTable struct {
	count   int
	buckets []*entry
}

func (t *chainedTable) bucket(hash uint32) **entry {
	return &t.buckets[hash&uint32(len(t.buckets)-1)]
}

func (t *chainedTable) grow() {
	old := t.buckets
	t.buckets = make([]*entry, 2*len(old))
	for _, e := range old {
		for e != nil {
			next, bucket := e.next, t.bucket(e.hash)
			e.next, *bucket = *bucket, e
			e = next
		}
	}
}

func (t *chainedTable) set(key, value string) {
	hash := hashName(key)
	bucket := t.bucket(hash)
	for e := *bucket; e != nil; e = e.next {
		if e.hash == hash && e.key == key {
			e.value = value
			return
		}
	}
	*bucket = &entry{*bucket, key, value, hash}
	t.count++
	if t.count > len(t.buckets) {
		t.grow()
	}
}

func (t *chainedTable) total() (sum uint64) {
	for _, e := range t.buckets {
		for ; e != nil; e = e.next {
			sum += uint64(len(e.value)) + uint64(e.value[1])
		}
	}
	return sum
}

func stringTables() (sum uint64) {
	const (
		tables        = 200
		keptTables    = 16
		keys          = 16384
		updates       = 30000
		firstCapacity = 8
	)
	var kept [keptTables]*chainedTable
	random := lehmer(1)
	for round := 0; round < tables; round++ {
		t := &chainedTable{buckets: make([]*entry, firstCapacity)}
		for i := 0; i < updates; i++ {
			key := makeName(random.next() % keys)
			t.set(key, makeName(random.next()))
		}
		sum += uint64(t.count)
		kept[round%keptTables] = t
	}
	for _, t := range kept {
		sum += t.total()
	}
	return sum
}
