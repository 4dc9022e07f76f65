package disk

// least is more than a failed write leaves free, and too little to work in.
const least = 1 << 20

// Full reports whether the disk that holds dir has next to no room. SQLite and
// Chromium then fail in words that do not say so.
func Full(dir string) bool {
	room, known := free(dir)
	return known && room < least
}
