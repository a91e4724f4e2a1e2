package main

func makeName(number uint32) string {
	var text [23]byte
	length := 8 + number&15
	for i := 0; i < 8; i++ {
		text[i] = byte('a' + number>>(4*i)&15)
	}
	copy(text[8:], "...............")
	return string(text[:length])
}

func hashName(name string) uint32 {
	hash := uint32(2166136261)
	for _, letter := range []byte(name[:8]) {
		hash = (hash ^ uint32(letter)) * 16777619
	}
	return hash ^ hash>>15
}
