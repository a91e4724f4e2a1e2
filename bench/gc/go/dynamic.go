package main

// Go's dynamic value is the interface. Here it holds nil, an int, a float64, a string or a *record.
type record struct {
	count int
	pairs []any
}

func makeDatum(number uint32) any {
	switch number % 3 {
	case 0:
		return int(number & 0xffff)
	case 1:
		return makeName(number)
	default:
		return float64(number&0xffff) * 0.5
	}
}

func totalOf(values []any) (sum uint64) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			sum += uint64(v)
		case float64:
			sum += uint64(v)
		case string:
			sum += uint64(len(v))
		case *record:
			sum += uint64(v.count) + totalOf(v.pairs)
		}
	}
	return sum
}

// find gives the index of the pair that holds the key, or of the empty one where it belongs.
func (r *record) find(key any) uint32 {
	name := key.(string)
	mask := uint32(len(r.pairs)/2 - 1)
	for i := hashName(name) & mask; ; i = (i + 1) & mask {
		if held := r.pairs[2*i]; held == nil || held.(string) == name {
			return 2 * i
		}
	}
}

func (r *record) grow() {
	old := r.pairs
	r.pairs = make([]any, 2*len(old))
	for i := 0; i < len(old); i += 2 {
		if old[i] != nil {
			at := r.find(old[i])
			r.pairs[at], r.pairs[at+1] = old[i], old[i+1]
		}
	}
}

func (r *record) set(key, datum any) {
	at := r.find(key)
	if r.pairs[at] == nil {
		r.pairs[at] = key
		r.count++
	}
	r.pairs[at+1] = datum
	if 4*r.count > 3*(len(r.pairs)/2) {
		r.grow()
	}
}

func makeRecord(random *lehmer) *record {
	const fields, fieldNames, firstCapacity = 10, 64, 4
	r := &record{pairs: make([]any, 2*firstCapacity)}
	firstName := random.next() % fieldNames
	for i := uint32(0); i < fields; i++ {
		r.set(makeName(firstName+i), makeDatum(random.next()))
	}
	return r
}

func dynamic() (sum uint64) {
	const records, cacheSize, keepOneIn = 800000, 20000, 8
	cache := make([]any, cacheSize)
	random := lehmer(1)
	for i := 0; i < records; i++ {
		r := makeRecord(&random)
		sum += uint64(r.count)
		if i%keepOneIn == 0 {
			cache[random.next()%cacheSize] = r
		}
	}
	return sum + totalOf(cache)
}
